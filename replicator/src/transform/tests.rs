use std::path::Path;

use proptest::prelude::*;

use super::*;
use crate::model::Cell;
use crate::model::ColumnType::{self, *};
use crate::model::testing::schema;

const MONEY: ColumnType = Decimal {
    precision: 12,
    scale: 2,
};
const COLUMNS: [(&str, ColumnType, Cell<'static>); 10] = [
    ("id", BigInt, Cell::Value(b"7")),
    ("n", Int, Cell::Value(b"-15")),
    ("price", MONEY, Cell::Value(b"-10.25")),
    ("ratio", Double, Cell::Value(b"2.675")),
    ("name", Varchar { chars: 20 }, Cell::Value(" Straße😀 ".as_bytes())),
    ("at", DateTime { precision: 3 }, Cell::Value(b"2024-03-31 01:30:00.250")),
    ("never", Date, Cell::Value(b"0000-00-00")),
    ("flag", Boolean, Cell::Value(b"1")),
    ("blank", Text, Cell::Null),
    ("unsent", Text, Cell::Absent),
];

/// The rule's further keys start at line 6.
fn pipeline(rule: &[(&str, &str)]) -> Pipeline {
    let keys: String = rule
        .iter()
        .map(|(key, value)| format!("    {key}: {}\n", serde_json::json!(value)))
        .collect();
    let text = format!(
        "source: {{type: mysql, hostname: localhost, username: u, password: p, tables: shop.t, metadata.list: op_ts}}\n\
         sink: {{type: doris, fenodes: 'localhost:8030', username: root}}\n\
         pipeline: {{local-time-zone: Europe/Berlin}}\n\
         transform:\n  - source-table: shop.t\n{keys}"
    );
    Pipeline::parse(&text, Path::new("test.yaml"), &|_| None).unwrap()
}

fn table() -> TableSchema {
    schema(
        &(1..)
            .zip(COLUMNS)
            .map(|(id, (name, kind, _))| (id, name, kind))
            .collect::<Vec<_>>(),
    )
}

fn bound(rule: &[(&str, &str)], table: TableSchema) -> Result<Arc<Mapping>> {
    let pipeline = pipeline(rule);
    check(&pipeline)?;
    Ok(mapping(&pipeline, &Arc::new(table))?.unwrap())
}

fn evaluate(expression: &str) -> (String, ColumnType) {
    let mapping = bound(&[("projection", &format!("id, {expression} AS x"))], table()).unwrap();
    let mut scratch = Scratch::default();
    let (row, fault) = mapping.project(&COLUMNS.map(|(.., cell)| cell), Event::READ, &mut scratch);
    let text = match (row[1], fault) {
        (_, Some(_)) => "fault".into(),
        (Cell::Value(text), _) => str::from_utf8(text).unwrap().into(),
        (other, _) => format!("{other:?}"),
    };
    (text, mapping.schema.columns[1].kind)
}

#[track_caller]
fn assert_values(cases: &[(&str, &str)]) {
    let wrong = |&(expression, expected): &(&str, &str)| {
        let found = evaluate(expression).0;
        (found != expected).then(|| format!("{expression} gave {found:?}, not {expected:?}"))
    };
    assert_eq!(cases.iter().filter_map(wrong).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn arithmetic_is_exact_and_has_flinks_types() {
    for (expression, value, kind) in [
        ("n / 2", "-7", Int),
        ("n % 4 + id", "4", BigInt),
        (
            "price + 1",
            "-9.25",
            Decimal {
                precision: 13,
                scale: 2,
            },
        ),
        (
            "price * 0.5",
            "-5.125",
            Decimal {
                precision: 13,
                scale: 3,
            },
        ),
        ("price / 3", "-3.41", MONEY),
        (
            "FLOOR(price)",
            "-11",
            Decimal {
                precision: 12,
                scale: 0,
            },
        ),
        (
            "CEIL(price)",
            "-10",
            Decimal {
                precision: 12,
                scale: 0,
            },
        ),
        (
            "ROUND(price, 1)",
            "-10.3",
            Decimal {
                precision: 12,
                scale: 1,
            },
        ),
        ("ROUND(n, -1)", "-20", Int),
        ("ROUND(ratio, 2)", "2.68", Double),
        ("ABS(n) * 1e0", "15.0", Double),
        ("IF(flag, n, price)", "-15.00", MONEY),
        (
            "TO_TIMESTAMP('2024-02-29 01:02:03')",
            "2024-02-29 01:02:03.000",
            DateTime { precision: 3 },
        ),
    ] {
        assert_eq!(evaluate(expression), (value.into(), kind), "{expression}");
    }
}

#[test]
fn a_result_is_never_wrapped_or_cut() {
    assert_values(&[
        ("n * 2147483647", "fault"),
        ("CAST(300 AS TINYINT)", "fault"),
        ("SUBSTR(name, 1, n)", "fault"),
    ]);
}

#[test]
fn null_spreads_through_values_and_is_false_in_conditions() {
    assert_values(&[
        ("UPPER(blank)", "NULL"),
        ("n / 0", "NULL"),
        ("DATE_FORMAT(never, 'yyyy')", "NULL"),
        ("blank = 'a'", "0"),
        ("blank <> 'a'", "1"),
        ("blank NOT IN ('a', 'b')", "1"),
        ("blank LIKE '.*'", "0"),
        ("blank IS NULL AND never IS NULL", "1"),
        ("COALESCE(blank, NULL, 'c')", "c"),
        ("CASE n WHEN 1 THEN 'one' END", "NULL"),
        ("blank || '!'", "null!"),
    ]);
}

#[test]
fn a_cell_that_the_log_left_out_is_not_taken_for_null() {
    assert_values(&[
        ("unsent IS NULL", "absent"),
        ("COALESCE(unsent, 'a')", "absent"),
        ("n > 0 AND unsent = ''", "0"),
    ]);
}

#[test]
fn comparisons_go_by_value_across_types() {
    assert_values(&[
        ("id = 7.0", "1"),
        ("price BETWEEN -11 AND ratio", "1"),
        ("flag = 1", "1"),
        ("at > '2024-03-31'", "1"),
        ("'B' < 'a'", "1"),
    ]);
}

#[test]
fn text_functions_follow_java() {
    assert_values(&[
        ("UPPER(TRIM(name))", "STRASSE😀"),
        ("CHAR_LENGTH(name)", "10"),
        ("SUBSTR(name, -4, 2)", "ße"),
        ("SUBSTRING(name FROM 0 FOR 2)", " S"),
        ("SUBSTR(name, -40)", ""),
        (
            "CONCAT(SUBSTR(LOWER(name), 2, 3), '-', CONCAT(TRIM(' a '), id), __table_name__)",
            "str-a7t",
        ),
        ("REGEXP_REPLACE('a1b22', '[0-9]+', '$1')", "a$1b$1"),
        ("name LIKE 'tra'", "1"),
        ("name LIKE '%tra%'", "0"),
    ]);
}

#[test]
fn casts_follow_java() {
    assert_values(&[
        ("CAST(price AS INT)", "-10"),
        ("CAST(' 1.9e1' AS BIGINT)", "19"),
        ("CAST('x' AS DOUBLE)", "NULL"),
        ("CAST(ratio AS DECIMAL(4, 2))", "2.68"),
        ("CAST(price AS DECIMAL(3, 2))", "fault"),
        ("CAST(1e300 AS BIGINT)", "fault"),
        ("CAST('1e300' AS BIGINT)", "fault"),
        ("CAST(1e300 AS FLOAT)", "fault"),
        ("1e300 * 1e300", "fault"),
        ("CAST('x' AS BIGINT)", "NULL"),
        ("CAST('TRUE' AS BOOLEAN)", "1"),
        (
            "CAST(flag AS VARCHAR) || CAST(1e10 AS STRING) || CAST(5e0 AS STRING)",
            "true1.0E105.0",
        ),
        ("CAST(at AS STRING)", "2024-03-31T01:30:00.250"),
        ("CAST('2024-01-02T03:04' AS TIMESTAMP)", "2024-01-02 03:04:00.000000"),
    ]);
}

#[test]
fn times_are_reckoned_in_the_pipelines_zone() {
    assert_values(&[
        ("DATE_FORMAT(at, 'yy/M/dd''T''hh:mm:ss.SSS')", "24/3/31T01:30:00.250"),
        ("TIMESTAMPADD(HOUR, 1, at)", "2024-03-31 03:30:00.250"),
        ("TIMESTAMPADD(MONTH, -1, at)", "2024-02-29 01:30:00.250"),
        ("TIMESTAMPDIFF(HOUR, at, TIMESTAMPADD(DAY, 1, at))", "23"),
        ("TIMESTAMPDIFF(MONTH, at, TO_TIMESTAMP('2024-04-01 00:00:00'))", "1"),
        (
            "TIMESTAMPDIFF(DAY, TO_TIMESTAMP('9999-12-29 12:00:00'), TO_TIMESTAMP('9999-12-31 23:00:00'))",
            "2",
        ),
        ("DATE_ADD(at, 1)", "2024-04-01"),
        ("FROM_UNIXTIME(0)", "1970-01-01 01:00:00"),
        ("UNIX_TIMESTAMP('19700102', 'yyyyMMdd')", "82800"),
        ("TO_TIMESTAMP_LTZ(op_ts + 1500)", "1970-01-01 01:00:01.500"),
        ("TO_DATE('2024-02-30')", "NULL"),
        ("TO_DATE('2024-1-5')", "NULL"),
        ("TO_DATE('2024-1-15', 'yyyy-M-d')", "2024-01-15"),
    ]);
}

#[test]
fn an_impossible_date_is_a_fault_and_only_an_all_zero_one_is_null() {
    let mapping = bound(&[("projection", "id, DATE_FORMAT(never, 'yyyy') AS x")], table()).unwrap();
    for (date, is_fault) in [("0000-00-00", false), ("1987-06-00", true), ("2024-02-30", true)] {
        let mut cells = COLUMNS.map(|(.., cell)| cell);
        cells[6] = Cell::Value(date.as_bytes());

        let fault = mapping.project(&cells, Event::READ, &mut Scratch::default()).1;

        assert_eq!(fault.is_some(), is_fault, "{date}");
    }
}

#[test]
fn what_cannot_be_computed_is_refused_by_name_and_line_with_no_table_at_hand() {
    for (key, sql, named) in [
        ("projection", "*, UUID() AS u", "UUID is not deterministic"),
        (
            "projection",
            "*, CURRENT_TIMESTAMP AS t",
            "CURRENT_TIMESTAMP is not deterministic",
        ),
        ("filter", "n > UNIX_TIMESTAMP()", "UNIX_TIMESTAMP is not deterministic"),
        ("projection", "*, PARSE_JSON(name) AS j", "PARSE_JSON"),
        ("projection", "*, name[1] AS j", "name[1]"),
        ("projection", "* EXCEPT (n)", "EXCEPT"),
        ("projection", "id, n + 1", "no name"),
        ("projection", "*, DATE_FORMAT(at, 'EEE') AS d", "EEE"),
        ("filter", "name LIKE '('", "regular expression"),
        ("filter", "n > 1 n", "Expected"),
        ("filter", format!("n{} > 0", " + n".repeat(200)).as_str(), "deep"),
    ] {
        let refusal = check(&pipeline(&[(key, sql)])).unwrap_err().to_string();
        assert!(
            refusal.starts_with(&format!("line 6: `{key}`")) && refusal.contains(named),
            "{refusal}"
        );
    }
}

#[test]
fn a_rule_that_does_not_fit_its_table_names_both() {
    for (rule, named) in [
        (&[("filter", "prise > 1")][..], "no column prise (the nearest is price)"),
        (&[("filter", "name > 1")], "an integer stands where text is needed"),
        (&[("projection", "name")], "keep key column id"),
        (&[("primary-keys", "code")], "names code"),
        (
            &[("projection", "id, op_ts"), ("primary-keys", "id, op_ts")],
            "names op_ts",
        ),
    ] {
        let refusal = bound(rule, table()).err().unwrap().to_string();
        assert!(
            refusal.starts_with("table shop.t: line") && refusal.contains(named),
            "{refusal}"
        );
    }
}

#[test]
fn primary_keys_must_copy_a_whole_unique_key_unless_the_rule_vouches_for_them() {
    let is_accepted = |primary_keys, vouches| {
        let projection = "*, id AS copy, id % 10 AS digit, LOWER(name) AS login";
        let rule = [
            ("projection", projection),
            ("primary-keys", primary_keys),
            ("primary-keys-are-unique", vouches),
        ];
        bound(
            &rule,
            TableSchema {
                unique_keys: vec![vec![1, 4], vec![5], vec![7]],
                ..table()
            },
        )
        .is_ok()
    };

    for primary_keys in ["id", "copy", "login, id", "name, n"] {
        assert!(is_accepted(primary_keys, "false"), "{primary_keys}");
    }
    for primary_keys in ["name", "digit", "login, n", "at", "flag"] {
        assert!(!is_accepted(primary_keys, "false"), "{primary_keys}");
        assert!(is_accepted(primary_keys, "true"), "{primary_keys}");
    }
}

#[test]
fn vouching_for_primary_keys_does_not_repair_the_table() {
    let get_lineage = |vouches| {
        bound(
            &[("primary-keys", "id, n"), ("primary-keys-are-unique", vouches)],
            table(),
        )
        .unwrap()
        .schema
        .lineage
    };

    assert_eq!(get_lineage("true"), get_lineage("false"));
}

#[test]
fn the_filter_sees_a_computed_column_before_the_sources() {
    let mapping = bound(&[("projection", r"\*, -n AS n"), ("filter", "n = 15")], table()).unwrap();
    let admitted = mapping.admits(&COLUMNS.map(|(.., cell)| cell), Event::READ, &mut Scratch::default());

    assert_eq!(
        (admitted.unwrap(), mapping.schema.columns.len()),
        (Some(true), COLUMNS.len())
    );
}

#[test]
fn only_a_change_that_alters_computed_rows_repairs_the_table() {
    let lineage = |filter, change: fn(&mut TableSchema)| {
        let mut table = table();
        change(&mut table);
        bound(&[("projection", "*, UPPER(name) AS loud"), ("filter", filter)], table)
            .unwrap()
            .schema
            .lineage
    };
    let first = lineage("n > 0", |_| {});

    assert_eq!(first, lineage("n > 0", |table| _ = table.columns.remove(2)));
    assert_eq!(first, lineage("n > 0", |table| table.columns[4].kind = Text));
    assert_ne!(first, lineage("n > 1", |_| {}));
    assert_ne!(first, lineage("n > 0", |table| table.columns[1].kind = Double));
    assert_ne!(first, lineage("n > 0", |table| table.columns[4].id = 99));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 64, ..<_>::default() })]

    #[test]
    fn decimals_agree_with_a_library_of_any_precision(a in -999_999_999_i64..999_999_999, b in 1_i64..99_999) {
        use bigdecimal::{BigDecimal, RoundingMode};
        let (a, b) = (BigDecimal::new(a.into(), 3), BigDecimal::new(b.into(), 2));
        let (x, y) = (a.to_plain_string(), b.to_plain_string());
        for (expression, expected) in [
            (format!("{x} - {y}"), &a - &b),
            (format!("{x} * {y}"), &a * &b),
            (format!("{x} / {y}"), (&a / &b).with_scale_round(3, RoundingMode::Down)),
            (format!("ROUND({x}, 1)"), a.with_scale_round(1, RoundingMode::HalfUp)),
        ] {
            prop_assert_eq!(evaluate(&expression).0.parse::<BigDecimal>().unwrap(), expected);
        }
    }
}
