//! The registry is shared by all tests, so each test has secrets of its own.

use std::io::Write;

use super::*;

#[test]
fn secret_keys_are_recognized_in_any_spelling() {
    let keys = "driver.api_key apiKey X-API-KEY passwd db.pwd MYSQL_PWD sentryDsn private_key s3.access-key PGPASSWORD \
        sasl.jaas.config accessToken db_pass sink.properties.auth_code";
    for key in keys.split_whitespace() {
        assert!(is_secret_key(key), "{key}");
    }
}

#[test]
fn ordinary_keys_are_not_secret() {
    let keys =
        "loads.name primary-keys chunk.key-column max_tokens bypass SSH_AUTH_SOCK allowPublicKeyRetrieval sslkey";
    for key in keys.split_whitespace() {
        assert!(!is_secret_key(key), "{key}");
    }
}

#[test]
fn credentials_are_masked_without_registration() {
    let cases = [
        (
            "postgres://app:p@ss:1@db:5432/shop",
            "postgres://app:******@db:5432/shop",
        ),
        (
            "url=jdbc:mysql://db/shop?password=x1&useSSL=true",
            "url=jdbc:mysql://db/shop?password=******&useSSL=true",
        ),
        ("Server=db;Pwd=x2;Uid=app", "Server=db;Pwd=******;Uid=app"),
        ("app:x3@tcp(db:3306)/shop", "app:******@tcp(db:3306)/shop"),
        ("> Authorization: Basic cm9vdDp4", "> Authorization: Basic ******"),
    ];
    for (text, expected) in cases {
        assert_eq!(redact(text), expected);
    }
}

#[test]
fn text_without_credentials_is_unchanged() {
    for text in [
        "mysql://app@db:3306/shop",
        "http://fe:8030/api?user=a@b",
        "mysql://app:${PASSWORD}@db",
        "token=${T}",
    ] {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn registered_secret_is_masked_in_each_encoding() {
    register("a\"b/c-é d");

    assert_eq!(
        redact(r#"a"b/c-é d, a\"b/c-é d, a%22b%2Fc-%C3%A9%20d"#),
        "******, ******, ******"
    );
}

#[test]
fn password_of_url_setting_is_masked_on_its_own() {
    register_setting("driver.url", "postgres://app:open%20sesame@db/shop");

    assert_eq!(redact("rejected open sesame"), "rejected ******");
}

#[test]
fn short_secret_is_masked_only_as_whole_word() {
    register("ode");

    assert_eq!(redact("node 'ode' code_ode"), "node '******' code_ode");
}

#[test]
fn overlapping_secrets_are_masked_completely() {
    register("first-overlap");
    register("overlap-second");

    assert_eq!(redact("<first-overlap-second>"), "<******>");
}

#[test]
fn writer_masks_multiline_secret_split_across_writes() {
    register("key line one\nkey line two");
    let mut output = Vec::new();
    let mut writer = RedactingWriter::new(&mut output);
    for byte in b"\xff key line one\nkey line two" {
        writer.write_all(&[*byte]).unwrap();
    }
    drop(writer);

    assert_eq!(output, b"\xff ******\n******");
}

#[test]
fn writer_masks_secret_at_boundary_of_long_line() {
    register("straddling-value");
    let padding = " ".repeat(2 << 20);
    let mut output = Vec::new();
    let mut writer = RedactingWriter::new(&mut output);
    writer.write_all(format!("{padding}straddl").as_bytes()).unwrap();
    writer.write_all(b"ing-value\n").unwrap();
    drop(writer);

    assert!(output == format!("{padding}******\n").as_bytes());
}
