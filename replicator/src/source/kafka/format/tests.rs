//! Each file in `samples` is the key and the value of an insert, as Debezium 3.8 wrote them.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{DecodeResult, Decoder, RawMessage};
use crate::model::{Cell, Fill};
use crate::source::kafka::change::{Action, Change, Decoded};
use crate::source::kafka::tests::build_settings;

const MYSQL_SAMPLE: &str = include_str!("samples/mysql.txt");
const POSTGRES_SAMPLE: &str = include_str!("samples/postgres.txt");
const DEBEZIUM: &str = "value.format: debezium-json";
/// Its value cannot be converted, so the sample needs this to be read.
const VARBIT_AS_TEXT: &str = "value.format: debezium-json\n  schema.columns.public.kinds: vb TEXT";

fn decode(options: &str, key: &str, value: &str) -> DecodeResult<Option<Change>> {
    let decoded = Decoder::new(build_settings(options)).decode(RawMessage {
        key: Some(key.as_bytes()),
        value: Some(value.as_bytes()),
        has_new_key: false,
    })?;
    Ok(match decoded {
        Some(Decoded::Change(change)) => Some(change),
        Some(Decoded::Statement(_)) | None => None,
    })
}

fn split_sample(sample: &str) -> (&str, Value) {
    let (key, value) = sample.split_once('\n').unwrap();
    (key, serde_json::from_str(value).unwrap())
}

fn decode_sample(options: &str, sample: &str) -> Change {
    let (key, value) = sample.trim_end().split_once('\n').unwrap();
    decode(options, key, value).unwrap().unwrap()
}

/// A line for each column: its name, its type and its value.
fn describe_row(change: &Change) -> Vec<String> {
    let Action::Rows { shape, rows } = &change.action else {
        panic!("the change has no rows")
    };
    let cells = rows[0].get_newest_image().as_row().cells();
    let describe = |(column, cell): (&crate::source::kafka::change::ShapeColumn, Cell)| match cell {
        Cell::Value(text) => format!("{} {:?} {}", column.name, column.kind, str::from_utf8(text).unwrap()),
        other => format!("{} {:?} {other:?}", column.name, column.kind),
    };
    shape.columns.iter().zip(cells).map(describe).collect()
}

#[track_caller]
fn assert_has_columns(change: &Change, expected: &str) {
    let columns = describe_row(change);
    let missing = Vec::from_iter(
        expected
            .lines()
            .map(str::trim)
            .filter(|line| !columns.iter().any(|column| column == line)),
    );
    assert!(missing.is_empty(), "{missing:#?} are not among {columns:#?}");
}

#[track_caller]
fn assert_rejected(outcome: DecodeResult<Option<Change>>, expected: &str) {
    let cause = outcome.unwrap_err().cause;
    assert!(cause.contains(expected), "{cause}");
}

#[test]
fn mysql_values_have_the_types_and_text_of_the_mysql_source() {
    assert_has_columns(
        &decode_sample(DEBEZIUM, MYSQL_SAMPLE),
        r#"flag TinyInt 5
        tu SmallInt 255
        iu BigInt 4294967295
        bu Decimal { precision: 20, scale: 0 } 18446744073709551615
        y Int 2024
        b1 Boolean 1
        b10 Text AQA=
        f Float 1.2345678
        f2 Float 12.5
        d Double 1e300
        de Decimal { precision: 10, scale: 2 } -12345678.90
        big Decimal { precision: 60, scale: 5 } -1234567890123456789012345678901234567890123456789012345.00001
        dt DateTime { precision: 0 } 9999-12-31 23:59:59
        dt3 DateTime { precision: 3 } 1969-12-31 23:59:59.999
        dt6 DateTime { precision: 6 } 2024-02-29 01:02:03.000004
        ts6 DateTime { precision: 6 } 2038-01-19 03:14:07.12
        t Text -838:59:59
        t2 Text 01:02:03.25
        c Varchar { chars: 5 } ab
        js Text {"a": "é\n", "b": [1, 2.5, 100000000000000000000]}
        en Text b,c
        se Text x,y
        bi Text YQAAAA==
        g Text {"coordinates":[1,2.5],"type":"Point","srid":0}
        s Varchar { chars: 5 } NULL"#,
    );
}

#[test]
fn postgres_values_have_the_types_and_text_of_the_postgres_source() {
    assert_has_columns(
        &decode_sample(VARBIT_AS_TEXT, POSTGRES_SAMPLE),
        r#"bo Boolean 1
        b10 Text AQA=
        o BigInt 4000000000
        d Double NaN
        n Decimal { precision: 10, scale: 2 } -12345678.90
        nn Text 1.23
        neg Decimal { precision: 7, scale: 0 } 12300
        m Decimal { precision: 38, scale: 2 } -12.34
        da Date 0001-01-01
        ts0 DateTime { precision: 0 } 9999-12-31 23:59:59
        tz2 DateTime { precision: 2 } 2024-01-01 00:00:00
        t Text 24:00:00
        t3 Text 01:02:03.25
        ttz Text 23:02:03+00
        iv Text 1 year 2 mons -3 days +04:05:06.5
        vc Varchar { chars: 20 } é"\😀
        vu Text v
        by Text AP8=
        h Text {"a":"1","b":null}
        j Text {"b":  1}
        ai Text {1,NULL}
        at Text {"a b",c,""}
        ats Text {"2024-01-01 00:00:00"}
        pt Text (1,2.5)"#,
    );
}

#[test]
fn a_default_that_stands_for_an_expression_is_no_fill() {
    let Action::Rows { shape, .. } = decode_sample(VARBIT_AS_TEXT, POSTGRES_SAMPLE).action else {
        panic!("the change has no rows")
    };
    let find_fill = |name| {
        shape
            .columns
            .iter()
            .find(|column| column.name == name)
            .unwrap()
            .fill
            .clone()
    };

    assert_eq!(
        ["k", "s"].map(find_fill),
        ["7", "hi"].map(|text| Fill::Constant(text.into()))
    );
    assert_eq!(find_fill("tx"), Fill::Null);
    assert_eq!(["nw", "ru", "se"].map(find_fill), [const { Fill::Unknown }; 3]);
}

#[test]
fn an_unchanged_toast_value_is_taken_from_the_old_row_or_else_rejected() {
    let (key, mut value) = split_sample(POSTGRES_SAMPLE);
    let old_row = value["payload"]["after"].clone();
    value["payload"]["op"] = "u".into();
    value["payload"]["after"]["tx"] = "__debezium_unavailable_value".into();
    assert_rejected(
        decode(VARBIT_AS_TEXT, key, &value.to_string()),
        "unchanged value of column `tx`",
    );

    value["payload"]["before"] = old_row;
    assert_has_columns(
        &decode(VARBIT_AS_TEXT, key, &value.to_string()).unwrap().unwrap(),
        "tx Text text",
    );
}

#[test]
fn without_a_schema_only_declared_columns_are_read() {
    let row = json!({"id": 1, "amount": "1234", "day": 19782, "at": 1500, "big": "AP//////////"});
    let value = json!({"after": row, "op": "c", "source": {"db": "shop", "table": "t"}}).to_string();
    let key = r#"{"id":1}"#;
    let declared = format!(
        "{DEBEZIUM}\n  schema.columns.shop.t: id INT, amount DECIMAL(9,2), day DATE, at DATETIME(3), big BIGINT UNSIGNED"
    );
    let with_mode = |mode| format!("{declared}\n  debezium-json.decimal.handling.mode: {mode}");

    assert_rejected(decode(DEBEZIUM, key, &value), "does not give the type of column `id`");
    assert_rejected(decode(&declared, key, &value), "digits or base64");
    assert_has_columns(
        &decode(&with_mode("string"), key, &value).unwrap().unwrap(),
        "amount Decimal { precision: 9, scale: 2 } 1234
        day Date 2024-02-29
        at DateTime { precision: 3 } 1970-01-01 00:00:01.5
        big Decimal { precision: 20, scale: 0 } 18446744073709551615",
    );
    assert_has_columns(
        &decode(&with_mode("precise"), key, &value).unwrap().unwrap(),
        "amount Decimal { precision: 9, scale: 2 } -26588.24",
    );
}

#[test]
fn canal_values_have_the_types_and_text_of_the_mysql_source() {
    let value = json!({
        "database": "shop", "table": "t", "pkNames": ["id"], "type": "INSERT",
        "mysqlType": {
            "id": "bigint(20) unsigned", "en": "enum('a','b,c')", "se": "set('x','y','z')", "bi": "binary(3)",
            "bits": "bit(10)", "ts": "timestamp(3)", "y": "year(4)", "js": "json",
        },
        "data": [{
            "id": "18446744073709551615", "en": "2", "se": "5", "bi": "\u{ff}", "bits": "513",
            "ts": "2024-01-01 08:00:00.120", "y": "0000", "js": r#"{"a":[1,"x, y"]}"#,
        }],
    });

    assert_rejected(
        decode("value.format: canal-json", "", &value.to_string()),
        "no UTC offset",
    );
    assert_has_columns(
        &decode(
            "value.format: canal-json\n  server-time-zone: Asia/Shanghai",
            "",
            &value.to_string(),
        )
        .unwrap()
        .unwrap(),
        r#"id Decimal { precision: 20, scale: 0 } 18446744073709551615
        en Text b,c
        se Text x,z
        bi Text /wAA
        bits Text AQI=
        ts DateTime { precision: 3 } 2024-01-01 00:00:00.12
        y Int 0
        js Text {"a": [1, "x, y"]}"#,
    );
}

#[test]
fn a_text_that_canal_took_for_bytes_is_read_as_utf8() {
    let value = json!({
        "database": "shop", "table": "t", "pkNames": ["id"], "type": "INSERT",
        "mysqlType": {"id": "INT", "doc": "JSON", "note": "TEXT"},
        "sqlType": {"id": 4, "doc": 2004, "note": 2005},
        "data": [{"id": "1", "doc": "[1,\"\u{c3}\u{a9}\"]", "note": "\u{c3}\u{a9}"}],
    });

    let change = decode("value.format: canal-json", "", &value.to_string());

    assert_has_columns(&change.unwrap().unwrap(), "doc Text [1,\"é\"]\nnote Text \u{c3}\u{a9}");
}

#[test]
fn only_known_control_messages_are_skipped() {
    let skipped = [
        r#"{"schema":{"type":"struct"},"payload":{"ts_ms":1}}"#,
        r#"{"schema":null,"payload":null}"#,
        r#"{"status":"BEGIN","id":"1","data_collections":null}"#,
        r#"{"source":{"db":"shop"},"ddl":"CREATE DATABASE shop"}"#,
        "",
    ];
    for value in skipped {
        assert!(decode(DEBEZIUM, "", value).unwrap().is_none(), "{value}");
    }
    let rejected = [
        ("{}", "no `op`"),
        (r#"{"id":1,"__deleted":"false"}"#, "no `op`"),
        (r#"{"op":"c""#, "not valid JSON"),
        ("[1]", "not a JSON object"),
        (r#"{"op":"c","after":"secret"}"#, "unexpected JSON type"),
    ];
    for (value, expected) in rejected {
        assert_rejected(decode(DEBEZIUM, "", value), expected);
    }
    assert_rejected(
        decode(&format!("{DEBEZIUM}\n  scan.message.max-bytes: 4"), "", "12345"),
        "it has 5 bytes",
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_value_makes_the_decoder_panic(
        sample in prop::sample::select(vec![MYSQL_SAMPLE, POSTGRES_SAMPLE]),
        column in any::<prop::sample::Index>(),
        replacement in prop::sample::select(vec![
            json!(i64::MIN), json!(u64::MAX), json!(1e308), json!(""), json!("é"), json!("1e999999999"), json!([[]]),
            json!({"scale": i64::MIN, "value": "AQ==", "wkb": "AQ=="}), json!("P1Y1M1DT1e300H1M1S"), json!("-9999-01-01T00:00Z"),
        ]),
    ) {
        let (key, mut value) = split_sample(sample);
        let row = value["payload"]["after"].as_object_mut().unwrap();
        let index = column.index(row.len());
        *row.values_mut().nth(index).unwrap() = replacement;
        _ = decode(VARBIT_AS_TEXT, key, &value.to_string());
    }
}
