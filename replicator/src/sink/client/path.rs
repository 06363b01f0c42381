//! The paths of requests. Frontends and backends decode the names in them differently.

use crate::sink::DorisTable;

/// For a backend, which decodes this path and reads `+` as a space.
pub fn build_load_path(table: &DorisTable) -> String {
    format!("/api/{}/{}/_stream_load", encode(&table.database), encode(&table.table))
}

/// A frontend answers 400 to an encoded `%`, `/` or `\`. It does not look the table up for the redirect, so such a
/// name is replaced by one that the account's grant on the database covers too.
pub fn build_load_redirect_path(table: &DorisTable) -> String {
    let name = table
        .table
        .replace(|character: char| character.is_ascii() && !is_unreserved(character), "_");
    build_load_path(&DorisTable {
        database: table.database.clone(),
        table: name,
    })
}

/// For a backend, which does not decode this path. So letters outside ASCII are sent as they are.
pub fn build_abort_path(database: &str) -> String {
    let keep_non_ascii = |character: char| match character.is_ascii() {
        true => encode(&character.to_string()),
        false => character.to_string(),
    };
    format!(
        "/api/{}/_stream_load_2pc",
        database.chars().map(keep_non_ascii).collect::<String>()
    )
}

pub fn build_abort_redirect_path(database: &str) -> String {
    format!("/api/{}/_stream_load_2pc", encode(database))
}

pub fn build_state_path(database: &str) -> String {
    format!("/api/{}/get_load_state", encode(database))
}

fn is_unreserved(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

fn encode(name: &str) -> String {
    let mut encoded = String::with_capacity(name.len());
    for byte in name.bytes() {
        if is_unreserved(byte.into()) {
            encoded.push(byte.into());
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_node_gets_names_in_the_form_that_it_reads() {
        let table = DorisTable {
            database: "é".into(),
            table: "a+/%.ü".into(),
        };

        assert_eq!(build_load_path(&table), "/api/%C3%A9/a%2B%2F%25%2E%C3%BC/_stream_load");
        assert_eq!(build_load_redirect_path(&table), "/api/%C3%A9/a____%C3%BC/_stream_load");
        assert_eq!(build_abort_path("é b"), "/api/é%20b/_stream_load_2pc");
    }
}
