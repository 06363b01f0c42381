use std::collections::HashSet;

use super::*;

fn build_size(max_length: usize) -> Size {
    Size {
        length: max_length.min(28),
        max_length,
        is_padded: false,
    }
}

fn build_text(max_length: usize, charset: Charset) -> Kind {
    Kind::Text {
        size: build_size(max_length),
        charset,
        is_unicode: false,
    }
}

fn format_value(push: impl FnOnce(&mut String)) -> String {
    let mut text = String::new();
    push(&mut text);
    text
}

fn list_edges(kind: &Kind) -> HashSet<String> {
    (0..1000)
        .map(|number| format_value(|out| kind.push_edge(out, scramble(number))))
        .collect()
}

#[test]
fn first_and_last_ordinals_of_every_kind_are_decoded() {
    let kinds = [
        Kind::Int { min: -128, max: 127 },
        Kind::Int {
            min: i64::MIN,
            max: i64::MAX as u64,
        },
        Kind::Int { min: 0, max: u64::MAX },
        Kind::Decimal {
            whole_digits: 0,
            scale: 3,
            is_signed: true,
        },
        Kind::Decimal {
            whole_digits: 30,
            scale: 2,
            is_signed: true,
        },
        Kind::Float {
            max_exponent: 37,
            is_signed: true,
        },
        Kind::Bool,
        build_text(2, Charset::Ascii),
        build_text(64, Charset::Ascii),
        Kind::Binary { size: build_size(4) },
        Kind::Date,
        Kind::DateTime {
            precision: 3,
            is_zoned: false,
        },
        Kind::Time { is_duration: true },
        Kind::Year,
        Kind::Uuid,
        Kind::Enum(vec!["a".into(), "b".into()]),
    ];
    for kind in kinds {
        let count = kind.get_ordinal_count();
        for ordinal in (0..count.min(300)).chain(count.saturating_sub(300)..count) {
            let prefix = if matches!(kind, Kind::Binary { .. }) { r"\x" } else { "" };
            let text = prefix.to_owned() + &format_value(|out| kind.push_ordinal(out, ordinal));
            assert_eq!(kind.read_ordinal(&text), Some(ordinal), "{kind:?}: {text}");
        }
    }
}

#[test]
fn a_version_above_32_bits_is_decoded() {
    let decimal = Kind::Decimal {
        whole_digits: 12,
        scale: 2,
        is_signed: true,
    };
    for kind in [
        Kind::Int { min: 0, max: u64::MAX },
        decimal,
        build_text(64, Charset::Ascii),
        Kind::Uuid,
    ] {
        assert!(kind.get_max_number() > Some(5_000_000_000));
        assert_eq!(
            read_number(&format_value(|out| kind.push_number(out, 5_000_000_000))),
            Some(5_000_000_000)
        );
    }
}

#[test]
fn edges_reach_the_limits_of_the_type_and_stay_within_them() {
    let integers = list_edges(&Kind::Int { min: -128, max: 127 });
    assert!(integers.contains("-128") && integers.contains("127"));
    assert!(integers.iter().all(|text| text.parse::<i8>().is_ok()));

    let decimals = list_edges(&Kind::Decimal {
        whole_digits: 3,
        scale: 2,
        is_signed: true,
    });
    assert!(decimals.contains("-999.99") && decimals.contains("0.01") && !decimals.contains("-0.00"));

    let texts = list_edges(&build_text(3, Charset::Latin1));
    assert!(texts.contains("") && texts.contains("ÿÿÿ"));
    assert!(
        texts
            .iter()
            .all(|text| text.chars().count() <= 3 && text.chars().all(|character| character <= 'ÿ'))
    );
}

#[test]
fn other_renderings_of_a_value_match_and_other_values_do_not() {
    let cases = [
        (
            Kind::Float {
                max_exponent: 37,
                is_signed: true,
            },
            "1e37",
            "1.0E37",
            "1e36",
        ),
        (Kind::Bool, "1", "true", "0"),
        (Kind::Binary { size: build_size(2) }, "00ff", "AP8=", "AAA="),
        (Kind::Json, r#"{"n": 1}"#, r#"{"n":1}"#, r#"{"n":2}"#),
        (Kind::Time { is_duration: true }, "10:00:00", "10:00:00.000", "10:00:01"),
    ];
    for (kind, written, same, different) in cases {
        assert_eq!(kind.is_same_value(written, same), Some(true), "{same}");
        assert_eq!(kind.is_same_value(written, different), Some(false), "{different}");
    }
}
