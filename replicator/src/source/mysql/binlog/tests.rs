use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{Event, Malformed};
use crate::model::{Cell, Position, Result, Span};
use crate::source::ChangeWriter;
use crate::source::mysql::ddl::Dialect;
use crate::source::mysql::mutation::{config, mutated, mutations};
use crate::source::mysql::offline::RowDecoder;
use crate::source::mysql::server::Flavor;
use crate::txn::Record;

#[derive(Clone, Debug)]
struct Sample {
    heading: &'static str,
    /// Under a table, its map comes first.
    events: Vec<(u8, Vec<u8>)>,
}

fn samples() -> Vec<Sample> {
    let sample = |text: &'static str| {
        let mut lines = text.lines();
        let event = |(kind, body): (&str, &str)| (kind.parse().unwrap(), hex::decode(body).unwrap());
        Sample {
            heading: lines.next().unwrap(),
            events: lines.map(|line| event(line.split_once(' ').unwrap())).collect(),
        }
    };
    include_str!("samples.txt").split("\n\n").skip(1).map(sample).collect()
}

fn tables() -> Vec<Sample> {
    samples()
        .into_iter()
        .filter(|sample| sample.heading.starts_with("CREATE"))
        .collect()
}

/// Each row as its image and its cells, with `?` for an absent one.
fn decode(sample: &Sample) -> Result<Vec<String>> {
    let (mut feed, mut outlet) = ChangeWriter::new(Position::default(), std::env::temp_dir());
    let decoder = RowDecoder::new(
        sample.heading,
        sample.events[0].1.get(6..).unwrap_or_default(),
        &mut feed,
    )?;
    sample.events[1..]
        .iter()
        .try_for_each(|(kind, data)| decoder.decode(*kind, data, &mut feed))?;
    feed.commit(Span::one(1, 1), 0)?;
    feed.flush().now_or_never().unwrap()?;
    let text = |cell| match cell {
        Cell::Value(bytes) => str::from_utf8(bytes).expect("cells are UTF-8, whatever the event held"),
        Cell::Null => "NULL",
        Cell::Absent => "?",
    };
    let batch = outlet.next().now_or_never().unwrap()?.unwrap();
    let rows = batch.records().filter_map(|record| match record {
        Record::Row(_, image, row) => Some(format!(
            "{image:?} {}",
            row.cells().map(text).collect::<Vec<_>>().join("|")
        )),
        _ => None,
    });
    Ok(rows.collect())
}

fn rows(sample: usize) -> Vec<String> {
    decode(&tables()[sample]).unwrap()
}

#[test]
fn numbers_keep_their_sign_range_and_labels() {
    let rest = "18446744073709551615|0|-1000000000.5000000000|1234567.0|AgE=|y|p,q";
    let images = ["Insert 1|-1", "Before 1|-1", "After 1|NULL", "Delete 1|NULL"];

    assert_eq!(rows(0), images.map(|start| format!("{start}|{rest}")));
}

#[test]
fn times_keep_their_sign_and_strings_their_padding_rule() {
    let row = "Insert 1|2024-00-09|-01:02:03.45|9999-12-31 23:59:59.999|2024-11-03 05:30:00.000001|/gEAAA==|é|😀|é";

    assert_eq!(rows(1), [row]);
}

#[test]
fn json_reads_as_select_prints_it_and_an_edit_is_absent_from_both_images() {
    let json =
        r#"{"a": [1, 70000, 1e15, 2.5, null, "é"], "d": 1.50, "t": "-01:02:03.000000", "x": "base64:type15:/w=="}"#;
    let point = r#"{"coordinates":[1,2.5],"type":"Point"}"#;
    let polygons = r#"{"coordinates":[[[[0,0],[1,0],[1,1],[0,0]]]],"type":"MultiPolygon"}"#;
    let shape = format!(r#"{{"geometries":[{point},{polygons}],"type":"GeometryCollection","srid":0}}"#);

    assert_eq!(
        rows(2),
        [
            format!("Insert 1|{json}|{shape}"),
            format!("Before 1|?|{shape}"),
            format!("After 1|?|{shape}")
        ]
    );
}

#[test]
fn a_compressed_column_in_a_compressed_event_is_inflated() {
    assert_eq!(
        rows(3),
        [format!(
            "Insert 1|{}|123e4567-e89b-12d3-a456-426655440000|1::2:3:4:5:6:7",
            "ab".repeat(55)
        )]
    );
}

#[test]
fn times_in_the_older_formats_decode() {
    let times = "2024-02-29 01:02:03|2024-02-29 01:02:03.456";

    assert_eq!(rows(4), [format!("Insert 1|-838:59:59|-00:00:00.250|{times}|{times}")]);
}

#[test]
fn history_rows_and_hidden_columns_are_left_out() {
    assert_eq!(rows(5), ["Insert 1|a", "Before 1|a", "After 1|b", "Delete 1|b"]);
}

#[test]
fn a_map_of_other_columns_is_refused() {
    assert!(
        decode(&Sample {
            heading: tables()[1].heading,
            ..tables().swap_remove(0)
        })
        .is_err()
    );
}

#[test]
fn an_unknown_event_is_an_error_unless_the_server_marks_it_ignorable() {
    assert_eq!(
        Event::parse(99, 0, 1, &[]).unwrap_err(),
        Malformed("its type is not known")
    );
    assert!(matches!(Event::parse(99, 0x80, 1, &[]), Ok(Event::Irrelevant)));
}

#[test]
fn a_fragment_of_a_row_event_names_its_setting() {
    let Malformed(reason) = Event::parse(172, 0, 1, &[]).unwrap_err();

    assert!(reason.contains("binlog_row_event_fragment_threshold"), "{reason}");
}

#[test]
fn settings_after_the_default_collations_of_mariadb_are_read() {
    const LATIN1: u8 = 8;
    let default_collations = [131, 2, 33, 0, 0, 8, 45, 0, 0, 9];
    let collations = [4, LATIN1, 0, LATIN1, 0, 45, 0];
    let settings = [&default_collations[..], &collations, b"\x05\x06+02:00"].concat();
    let body = [&[0; 11][..], &[settings.len() as u8, 0], &settings, b"\0DROP TABLE t"].concat();

    let Ok(Event::Query(query)) = Event::parse(2, 0, 1, &body) else {
        panic!("the event is not a statement")
    };
    let session = query.session(Dialect::plain(Flavor::MariaDb, false));

    assert_eq!(session.client_collation, Some(LATIN1.into()));
    assert_eq!(session.time_zone.as_deref(), Some("+02:00"));
}

fn byte() -> impl Strategy<Value = u8> + Clone {
    prop_oneof![any::<u8>(), 0..20_u8, select(&[0x7F, 0x80, 0xFC, 0xFD, 0xFE, 0xFF][..])]
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn fuzzed_rows_and_maps_never_panic_the_decoder(
        mut sample in select(tables()),
        event: Index,
        damage in mutations(byte()),
    ) {
        let (_, data) = event.get_mut(&mut sample.events);
        *data = mutated(data, &damage);

        prop_assert!(!decode(&sample).is_err_and(|error| error.is_retry()));
    }

    #[test]
    fn fuzzed_events_of_any_type_never_panic_the_parser(
        (kind, data) in select(samples().into_iter().flat_map(|sample| sample.events).collect::<Vec<_>>()),
        other_kind in prop::option::weighted(0.3, prop_oneof![0..45_u8, 160..175_u8]),
        damage in mutations(byte()),
    ) {
        let data = mutated(&data, &damage);
        if let Ok(Event::Query(query)) = Event::parse(other_kind.unwrap_or(kind), 0, 1, &data) {
            let session = query.session(Dialect::plain(Flavor::MariaDb, false));
            prop_assert!(session.time_zone.unwrap_or_default().chars().count() <= data.len());
        }
    }
}
