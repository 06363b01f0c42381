use jiff::tz::TimeZone;

use super::*;
use crate::model::testing::rows;
use crate::model::{Cell, ColumnType, Fill};

const SCHEMA: &str = concat!(
    r#"{"name":{"database":"shop","schema":null,"table":"t"},"lineage":7,"columns":["#,
    r#"{"id":1,"name":"id","type":"bigint","is_instant":false,"fill":"null"},"#,
    r#"{"id":3,"name":"at","type":{"datetime":{"precision":3}},"is_instant":true,"#,
    r#""fill":{"constant":"2024-01-31 23:30:00.000"}}],"key":[0],"unique_keys":[],"#,
    r#""origin":{"pipeline_id":"ff","source_address":"db:3306","#,
    r#""source_table":{"database":"shop","schema":null,"table":"t"},"#,
    r#""next_column_id":4,"former_column_names":["note"],"keeps_history":false}}"#
);

fn build_decoder(zone: TimeZone) -> RowDecoder {
    RowDecoder::new(&StreamSchema::parse(SCHEMA.as_bytes()).unwrap(), zone)
}

#[test]
fn version_1_headers_are_read_and_written_unchanged() {
    let header = b"1 00000000000000ab 1700000000000 42 schema-with-copy 5";
    let mut written = Vec::new();
    Stamp::parse(header).unwrap().write(&mut written);

    assert_eq!(written, header);
    assert_eq!(
        StreamSchema::parse(SCHEMA.as_bytes()).unwrap().format_header(),
        SCHEMA.as_bytes()
    );
}

#[test]
fn another_version_and_malformed_headers_are_rejected() {
    assert!(Stamp::parse(b"2 ab 1 1 log 0").unwrap_err().0.contains("version 2"));
    assert!(Stamp::parse(b"1 ab 1 1 unknown 0").is_err());
    assert!(StreamSchema::parse(SCHEMA.replace(r#""key":[0]"#, r#""key":[2]"#).as_bytes()).is_err());
}

#[test]
fn both_formats_give_the_same_images() {
    let row = r#"{"id":1,"at":"2024-01-31 12:00:00.5Z","_cdc_shard":"shop.t"}"#;
    let expected = RowImages {
        before: Some(rows(&["1,2024-01-31 12:00:00.5"])),
        after: None,
    };
    for value in [
        format!(r#"{{"before":{row},"after":null,"op":"d"}}"#),
        format!(r#"{{"schema":{{"type":"struct"}},"payload":{{"before":{row},"after":null,"op":"d"}}}}"#),
        format!(r#"{{"old":null,"data":[{row}],"type":"DELETE"}}"#),
    ] {
        assert_eq!(build_decoder(TimeZone::UTC).decode(value.as_bytes()).unwrap(), expected);
    }
}

#[test]
fn a_value_that_is_not_one_whole_change_is_rejected() {
    for value in [
        r#"{"after":{"id":1}}"#,
        r#"{"after":{"id":[1],"at":null}}"#,
        r#"{"after":[{"id":1,"at":null},{"id":2,"at":null}]}"#,
        r#"{"after":{"id":1,"at":null}} x"#,
        r#"{"after":null}"#,
    ] {
        assert!(
            build_decoder(TimeZone::UTC).decode(value.as_bytes()).is_err(),
            "{value}"
        );
    }
}

#[test]
fn instants_and_their_defaults_are_converted_to_the_readers_zone() {
    let zone = TimeZone::get("Asia/Shanghai").unwrap();
    let value = br#"{"after":{"id":1,"at":"2024-01-31T23:30:00.120Z"}}"#;
    let schema = StreamSchema::parse(SCHEMA.as_bytes()).unwrap().to_table_schema(&zone);

    let after = build_decoder(zone).decode(value).unwrap().after;
    assert_eq!(after, Some(rows(&["1,2024-02-01 07:30:00.120"])));
    assert_eq!(schema.columns[1].fill, Fill::Constant("2024-02-01 07:30:00.000".into()));
}

#[test]
fn a_cell_is_valid_json_and_reads_back_unchanged() {
    let decimal = ColumnType::Decimal { precision: 9, scale: 2 };
    let time = ColumnType::DateTime { precision: 0 };
    for (kind, text, expected_json) in [
        (ColumnType::Boolean, "1", "true"),
        (decimal, "-0.50", "-0.50"),
        (decimal, "007.50", r#""007.50""#),
        (ColumnType::Double, "1e+20", "1e+20"),
        (ColumnType::Double, "-Infinity", r#""-Infinity""#),
        (ColumnType::Double, "1.", r#""1.""#),
        (time, "2024-02-30 00:00:00", r#""2024-02-30T00:00:00""#),
        (time, "0044-03-15 00:00:00 BC", r#""0044-03-15 00:00:00 BC""#),
        (ColumnType::Text, "null\n\"", r#""null\n\"""#),
    ] {
        let cell_type = CellType {
            kind,
            is_instant: false,
            is_key: false,
        };
        let cell = Cell::Value(text.as_bytes());
        let mut json = Vec::new();
        cell_type.write_json(cell, TimestampFormat::Iso8601, &mut json);
        let mut read = rows(&[]);
        cell_type.read_json(expected_json, &TimeZone::UTC, &mut read.push());

        assert_eq!(str::from_utf8(&json).unwrap(), expected_json);
        assert_eq!(read.iter().next().unwrap().cells().next(), Some(cell));
    }
}
