use bigdecimal::BigDecimal;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Loss, Zone};

const EQUAL: &str = "equal";
const DIFFERENT: &str = "different";

fn setting(zone: &str) -> Setting {
    let Zone(zone) = zone.parse().unwrap();
    Setting {
        zone,
        rounding: Rounding::default(),
        source_is_copy: false,
        source_is_postgres: false,
    }
}

/// `equal`, `different`, or the name of what explains the difference.
fn judge(setting: &Setting, source: Kind, row_history: &[u8], target: &str, stored: &str) -> &'static str {
    let target = Kind::of_doris(target);
    let mut cells = Vec::new();
    let rule = Rule::new(source, target, setting);
    rule.push(source, Some(row_history), &mut cells);
    rule.push(target, (stored != "NULL").then_some(stored.as_bytes()), &mut cells);
    let cells: Vec<_> = row::cells(&cells).collect();
    match rule.explain(cells[0], cells[1]) {
        _ if cells[0] == cells[1] => EQUAL,
        Some(Explanation::Equal(tolerance)) => tolerance.name(),
        Some(Explanation::Lossy(loss)) => loss.name(),
        None => DIFFERENT,
    }
}

/// Each case is the source's type and value, the target's, and the outcome. `pg:` marks a PostgreSQL type.
#[track_caller]
fn assert_cases(setting: &Setting, cases: &[[&str; 5]]) {
    for case @ [source, row_history, target, stored, expected] in cases {
        let kind = source
            .strip_prefix("pg:")
            .map_or(Kind::of_mysql(source), |name| Kind::of_postgres(name, -1));
        let bytes = row_history
            .strip_prefix("0x")
            .map_or(row_history.as_bytes().to_vec(), |digits| hex::decode(digits).unwrap());
        assert_eq!(judge(setting, kind, &bytes, target, stored), *expected, "{case:?}");
    }
}

#[test]
fn numbers_are_equal_by_value_and_text_by_every_byte() {
    assert_cases(
        &setting("UTC"),
        &[
            ["decimal(9,2)", "1.50", "string", "1.5", EQUAL],
            ["decimal(60,8)", "0.00000000", "string", "0E-8", EQUAL],
            ["decimal(9,2)", "100.00", "decimal(9,0)", "100", EQUAL],
            ["decimal(9,2)", "100.00", "decimal(9,0)", "1", DIFFERENT],
            ["int(5) zerofill", "00042", "bigint", "42", EQUAL],
            [
                "bigint unsigned",
                "18446744073709551615",
                "decimal(20,0)",
                "18446744073709551614",
                DIFFERENT,
            ],
            ["pg:bool", "t", "boolean", "1", EQUAL],
            ["pg:numeric", "NaN", "string", "NaN", EQUAL],
            ["pg:numeric", "NaN", "decimal(38,0)", "NULL", DIFFERENT],
            ["tinyint(1)", "5", "boolean", "1", Loss::IntegerAsBoolean.name()],
            ["tinyint(1)", "5", "tinyint(4)", "1", DIFFERENT],
            [
                "decimal(9,3)",
                "1.005",
                "decimal(9,2)",
                "1.01",
                Loss::DecimalScale.name(),
            ],
            ["decimal(9,3)", "1.005", "decimal(9,3)", "1.010", DIFFERENT],
            [
                "bigint",
                "9007199254740993",
                "double",
                "9007199254740992",
                Loss::FloatPrecision.name(),
            ],
            ["varchar(9)", "007", "string", "7", DIFFERENT],
            ["varchar(9)", "a ", "string", "a", DIFFERENT],
            ["varchar(9)", "a", "string", "A", DIFFERENT],
            ["pg:bpchar", "a  ", "string", "a", EQUAL],
        ],
    );
}

#[test]
fn floats_are_equal_by_every_bit_that_the_target_shows() {
    assert_cases(
        &setting("UTC"),
        &[
            ["float", "1234567", "float", "1234570", DIFFERENT],
            ["float", "1.100000023841858", "float", "1.1", EQUAL],
            ["float", "1.100000023841858", "double", "1.1", "float-widened"],
            ["float", "1.100000023841858", "double", "1.1000001", DIFFERENT],
            ["float(10,2)", "1234567.875", "double", "1234567.88", "float-widened"],
            ["double", "1e10", "double", "1.0E10", EQUAL],
            ["double", "0.30000000000000004", "double", "0.3", DIFFERENT],
            [
                "double",
                "0.123456789",
                "float",
                "0.12345679",
                Loss::FloatPrecision.name(),
            ],
            ["pg:float8", "-Infinity", "double", "-Infinity", EQUAL],
            ["pg:float8", "NaN", "double", "NaN", EQUAL],
        ],
    );
    assert_cases(
        &Setting {
            rounding: Rounding::ALL,
            ..setting("UTC")
        },
        &[
            ["double", "0.30000000000000004", "double", "0.3", "doris-float-text"],
            ["double", "0.3000000000000002", "double", "0.3", DIFFERENT],
            [
                "double",
                "1.7976931348623157e308",
                "double",
                "1.797693134862316e+308",
                "doris-float-text",
            ],
            ["double", "1.7976931348623157e308", "double", "Infinity", DIFFERENT],
            ["float", "16777216", "float", "1.677722e+07", "doris-float-text"],
            ["float", "1234567", "float", "1234570", DIFFERENT],
        ],
    );
}

#[test]
fn a_double_in_json_may_be_printed_with_15_digits_only_where_the_release_does_so() {
    let sum = "[0.30000000000000004]";
    assert_cases(&setting("UTC"), &[["json", sum, "json", "[0.3]", DIFFERENT]]);
    assert_cases(
        &Setting {
            rounding: Rounding::ALL,
            ..setting("UTC")
        },
        &[
            ["json", sum, "json", "[0.3]", "doris-float-text"],
            ["json", sum, "string", "[0.3]", DIFFERENT],
            ["json", "[0.300000000000001]", "json", "[0.3]", DIFFERENT],
            [
                "json",
                "[1234567890123456789]",
                "json",
                "[1234567890123460000]",
                DIFFERENT,
            ],
            [
                "json",
                "[0.12345678901234567890123]",
                "json",
                "[0.123456789012346]",
                "json-number",
            ],
        ],
    );
}

#[test]
fn a_cut_fraction_is_a_loss_only_where_the_target_could_not_hold_it() {
    let at = "2024-05-06 07:08:09.123556";
    assert_cases(
        &setting("UTC"),
        &[
            [
                "datetime(6)",
                at,
                "datetime(3)",
                "2024-05-06 07:08:09.123",
                "fractional-seconds",
            ],
            [
                "datetime(6)",
                at,
                "datetime(3)",
                "2024-05-06 07:08:09.124",
                "fractional-seconds",
            ],
            ["datetime(6)", at, "datetime(3)", "2024-05-06 07:08:09.125", DIFFERENT],
            [
                "datetime(6)",
                at,
                "datetime(6)",
                "2024-05-06 07:08:09.123000",
                DIFFERENT,
            ],
            ["datetime(6)", at, "bigint", "1714979289123556", EQUAL],
            [
                "datetime(3)",
                "2024-05-06 07:08:09.100",
                "string",
                "2024-05-06T07:08:09.1Z",
                EQUAL,
            ],
            ["date", "1969-12-31", "int", "-1", EQUAL],
            ["date", "2024-05-06", "datetime", "2024-05-06 00:00:01", DIFFERENT],
            [
                "time(6)",
                "07:08:09.123456",
                "string",
                "07:08:09.123",
                "fractional-seconds",
            ],
            ["time(2)", "-00:00:00.25", "string", "-00:00:00.250", EQUAL],
            ["time(2)", "-00:00:00.25", "string", "00:00:00.25", DIFFERENT],
            ["time", "838:59:59", "bigint", "3020399000000", EQUAL],
        ],
    );
}

#[test]
fn only_a_date_that_cannot_exist_may_become_null() {
    assert_cases(
        &setting("Asia/Shanghai"),
        &[
            ["date", "0000-00-00", "date", "NULL", "zero-date"],
            ["date", "2023-02-29", "date", "NULL", "impossible-date"],
            ["date", "1987-06-00", "date", "NULL", "impossible-date"],
            ["datetime", "0000-00-00 12:00:00", "datetime", "NULL", "impossible-date"],
            ["timestamp", "0000-00-00 00:00:00", "datetime", "NULL", "zero-date"],
            ["date", "0000-00-00", "varchar(10)", "0000-00-00", EQUAL],
            ["date", "0000-00-00", "date", "1970-01-01", "zero-date-as-epoch"],
            ["date", "0069-03-04", "date", "2069-03-04", "two-digit-year"],
            ["date", "0000-01-01", "date", "NULL", DIFFERENT],
            ["date", "2024-02-29", "date", "NULL", DIFFERENT],
            ["pg:date", "infinity", "date", "NULL", DIFFERENT],
            ["pg:date", "0044-03-15 BC", "date", "0044-03-15", DIFFERENT],
        ],
    );
}

#[test]
fn an_instant_equals_its_wall_clock_in_the_named_zone_only() {
    assert_cases(
        &setting("America/New_York"),
        &[
            [
                "timestamp",
                "2024-07-01 12:00:00",
                "datetime",
                "2024-07-01 08:00:00",
                EQUAL,
            ],
            [
                "timestamp",
                "2024-07-01 12:00:00",
                "datetime",
                "2024-07-01 12:00:00",
                DIFFERENT,
            ],
            [
                "pg:timestamptz",
                "2024-07-01 12:00:00.5+00",
                "string",
                "2024-07-01T17:30:00.500+05:30",
                EQUAL,
            ],
            [
                "pg:timestamptz",
                "2024-11-03 06:30:00+00",
                "datetime(6)",
                "2024-11-03 01:30:00",
                "ambiguous-local-time",
            ],
            [
                "pg:timestamptz",
                "2024-11-03 01:30:00+00",
                "datetime(6)",
                "2024-11-03 01:30:00",
                DIFFERENT,
            ],
            [
                "datetime(6)",
                "2024-03-10 02:30:00.000001",
                "datetime(6)",
                "2024-03-10 02:30:00.000001",
                EQUAL,
            ],
        ],
    );
    assert_cases(
        &setting("GMT+8"),
        &[[
            "pg:timestamptz",
            "9999-12-31 10:00:00+00",
            "datetime(6)",
            "9999-12-31 18:00:00",
            EQUAL,
        ]],
    );
}

#[test]
fn bytes_and_bits_equal_their_usual_renderings() {
    assert_cases(
        &setting("UTC"),
        &[
            ["binary(4)", "0xfe010000", "string", "/gEAAA==", EQUAL],
            ["binary(4)", "0xfe010000", "string", "/gE=", DIFFERENT],
            ["blob", "0xfe01", "string", "FE01", "binary-as-text"],
            ["pg:bytea", "\\xfe01", "string", "/gE=", EQUAL],
            ["bit(1)", "0x01", "boolean", "1", EQUAL],
            ["bit(10)", "0x0201", "string", "AQI=", EQUAL],
            ["bit(10)", "0x0201", "string", "AgE=", DIFFERENT],
            ["bit(2)", "0x01", "string", "BQ==", DIFFERENT],
            [
                "bit(64)",
                "0xffffffffffffffff",
                "largeint",
                "18446744073709551615",
                EQUAL,
            ],
            ["pg:varbit", "0101", "string", "0101", EQUAL],
            ["pg:varbit", "0101", "string", "101", DIFFERENT],
            ["pg:varbit", "0101", "string", "BQ==", "bit-length"],
        ],
    );
}

#[test]
fn documents_are_equal_by_content() {
    assert_cases(
        &setting("UTC"),
        &[
            [
                "json",
                r#"{"b": [1.50, "\u00e9"], "a": null}"#,
                "string",
                r#"{"a":null,"b":[1.5,"é"]}"#,
                EQUAL,
            ],
            ["json", "[1, 2]", "string", "[2,1]", DIFFERENT],
            ["json", "1", "string", r#""1""#, DIFFERENT],
            ["json", "null", "string", "NULL", DIFFERENT],
            ["pg:json", r#"{"a":1,"a":2}"#, "string", r#"{"a":2}"#, DIFFERENT],
            [
                "pg:jsonb",
                "[0.12345678901234567890]",
                "string",
                "[0.12345678901234568]",
                DIFFERENT,
            ],
            [
                "pg:jsonb",
                "[0.12345678901234567890]",
                "json",
                "[0.12345678901234568]",
                "json-number",
            ],
            ["text", r#"{"a": 1}"#, "string", r#"{"a":1}"#, DIFFERENT],
            ["pg:int4[]", "{{1,NULL},{3,4}}", "string", "[[1, null], [3, 4]]", EQUAL],
            [
                "pg:text[]",
                r#"{a,"b \"c\"","NULL",NULL}"#,
                "string",
                r#"["a","b \"c\"","NULL",null]"#,
                EQUAL,
            ],
            ["pg:text[]", r#"{"NULL"}"#, "string", "{NULL}", DIFFERENT],
            ["pg:int4[]", "[0:1]={1,2}", "string", "[1,2]", DIFFERENT],
            [
                "pg:hstore",
                r#""b"=>NULL, "a"=>"1""#,
                "string",
                r#"{"b":null,"a":"1"}"#,
                EQUAL,
            ],
            [
                "pg:interval",
                "1 year 2 mons -3 days +04:05:06.7",
                "string",
                "P1Y2M-3DT4H5M6.7S",
                EQUAL,
            ],
            ["pg:interval", "-00:00:01", "bigint", "-1000000", EQUAL],
            [
                "pg:interval",
                "1 mon",
                "bigint",
                "2629800000000",
                "interval-as-microseconds",
            ],
            ["pg:interval", "1 mon", "string", "30 days", DIFFERENT],
        ],
    );
}

#[test]
fn shapes_are_equal_by_type_coordinates_and_srid() {
    let point = "0xe61000000101000000000000000000f03f0000000000000040";
    let raised = "0101000080000000000000F03F00000000000000400000000000000840";
    assert_cases(
        &setting("UTC"),
        &[
            [
                "point",
                point,
                "string",
                r#"{"coordinates":[1,2],"type":"Point","srid":4326}"#,
                EQUAL,
            ],
            [
                "point",
                point,
                "string",
                r#"{"coordinates":[2,1],"type":"Point","srid":4326}"#,
                DIFFERENT,
            ],
            [
                "point",
                point,
                "string",
                r#"{"coordinates":[1,2],"type":"Point","srid":0}"#,
                DIFFERENT,
            ],
            [
                "point",
                point,
                "string",
                r#"{"wkb":"AQEAAAAAAAAAAADwPwAAAAAAAABA","srid":4326}"#,
                EQUAL,
            ],
            [
                "pg:point",
                "(1,2)",
                "string",
                r#"{"coordinates":"[[1.0,2.0]]","type":"Point","srid":0}"#,
                EQUAL,
            ],
            [
                "pg:geometry",
                raised,
                "string",
                r#"{"coordinates":"[[1.0,2.0]]","type":"Point","srid":0}"#,
                "flattened-geometry",
            ],
        ],
    );
}

fn number_form(text: &str) -> Vec<u8> {
    let mut out = Vec::new();
    number::write(text.as_bytes(), &mut out).unwrap();
    out
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_number_keeps_its_value_and_has_one_form(text in r"-?[019]{1,4}(\.[019]{1,4})?(e-?[01]{1,3})?") {
        let value: BigDecimal = text.parse().unwrap();
        prop_assert_eq!(parse(&number_form(&text)), Some(value.clone()));
        prop_assert_eq!(number_form(&text), number_form(&value.to_scientific_notation()));
    }

    #[test]
    fn no_text_upsets_any_domain(row_history in r#"[-0-9:. TPe{}\[\],"\\=>()x+]{0,24}"#, stored in r#"[-0-9:. TPS{}\[\],"\\=A]{0,24}"#) {
        for source in ["numeric", "float4", "bytea", "varbit", "date", "timestamptz", "time", "interval", "jsonb", "hstore", "text[]", "point"] {
            for target in ["string", "bigint", "datetime"] {
                let kind = Kind::of_postgres(source, -1);
                judge(&setting("+08:00"), kind, row_history.as_bytes(), target, &stored);
                prop_assert_ne!(judge(&setting("+08:00"), kind, row_history.as_bytes(), target, "NULL"), EQUAL);
            }
        }
    }
}
