//! Damaged messages are refused or misread, but never panic. `PROPTEST_CASES` raises the number of cases.

use bytes::BufMut;
use jiff::tz::TimeZone;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::pgoutput::{Attribute, DeclaredType, Message, Operation, Packet, Relation, Tuples};
use super::point::{Lsn, Snapshot};
use super::value::{Codec, Zone};
use super::wire::{Failure, Field, Frames, Socket, data_row};
use crate::model::Rows;

const VALUES: [&str; 6] = [
    "t",
    r"\x00ff10",
    "1000000001",
    "2024-11-03 05:30:00.12+00",
    "-$1,234.50",
    r#""a\""=>"1", "b"=>NULL"#,
];
const CODECS: [Codec; 8] = [
    Codec::Verbatim,
    Codec::Boolean,
    Codec::Bytes,
    Codec::Bits,
    Codec::Instant,
    Codec::KeyInstant,
    Codec::Money { scale: 2 },
    Codec::Hstore,
];

fn sized(value: &str) -> Vec<u8> {
    [&(value.len() as u32).to_be_bytes(), value.as_bytes()].concat()
}

fn tuple() -> Vec<u8> {
    let values = VALUES.iter().flat_map(|value| [vec![b't'], sized(value)].concat());
    [0, 8, b'n', b'u'].into_iter().chain(values).collect()
}

fn query_row() -> Vec<u8> {
    [0, 7, 255, 255, 255, 255]
        .into_iter()
        .chain(VALUES.iter().flat_map(|value| sized(value)))
        .collect()
}

fn messages() -> Vec<Vec<u8>> {
    vec![
        [&b"B"[..], &[1; 20]].concat(),
        [&b"C\0"[..], &[2; 24]].concat(),
        b"R\0\0\0\x07public\0t\0d\0\x01\x01id\0\0\0\0\x17\xff\xff\xff\xff".to_vec(),
        [&b"I\0\0\0\x07N"[..], &tuple()].concat(),
        [&b"U\0\0\0\x07O"[..], &tuple(), b"N", &tuple()].concat(),
        [&b"D\0\0\0\x07K"[..], &tuple()].concat(),
        b"T\0\0\0\x02\0\0\0\0\x07\0\0\0\x08".to_vec(),
    ]
}

fn packets() -> Vec<Vec<u8>> {
    let data = messages()
        .into_iter()
        .map(|message| [&b"w"[..], &[0; 24], &message].concat());
    data.chain([[&b"k"[..], &[1; 17]].concat()]).collect()
}

/// One of `sound`, with a few bytes changed, added, removed or cut off.
fn damaged(sound: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), select(&b"\0\x01\x7f\x80\xfftnuNKO\\\"09"[..])];
    (
        select(sound),
        prop::collection::vec((any::<Index>(), 0..8u8, byte), 1..5),
    )
        .prop_map(|(mut bytes, edits)| {
            for (at, kind, byte) in edits {
                let at = at.index(bytes.len() + 1);
                match kind {
                    0 => bytes.truncate(at),
                    1 => bytes.insert(at, byte),
                    _ if at == bytes.len() => {}
                    2 => drop(bytes.remove(at)),
                    _ => bytes[at] = byte,
                }
            }
            bytes
        })
}

/// Every codec must give exactly one cell for any bytes.
fn render(message: &[u8], fields: &[Field]) {
    let zone = Zone::new(&TimeZone::fixed(jiff::tz::offset(-9)));
    let mut rows = Rows::default();
    for field in fields {
        let Field::Text(range) = field else { continue };
        let mut row = rows.push();
        CODECS
            .iter()
            .for_each(|codec| codec.render(&message[range.clone()], &zone, &mut row));
        CODECS
            .iter()
            .for_each(|codec| drop(codec.restore_key(&field.to_text(message), &zone)));
    }
    assert!(rows.iter().all(|row| row.cells().count() == CODECS.len()));
}

#[test]
fn the_undamaged_messages_are_read_in_full() {
    let mut tuples = Tuples::default();
    let parsed: Vec<Message> = messages()
        .iter()
        .map(|message| Message::parse(message, &mut tuples).unwrap())
        .collect();

    let id = Attribute {
        name: "id".into(),
        declared: DeclaredType { oid: 23, modifier: -1 },
        in_identity: true,
    };
    assert_eq!(
        parsed[2],
        Message::Relation(Relation {
            oid: 7,
            schema: "public".into(),
            name: "t".into(),
            columns: vec![id]
        })
    );
    assert_eq!(parsed[4], Message::Row(7, Operation::UpdateWithOld));
    assert_eq!(parsed[6], Message::Truncate(vec![7, 8]));
    assert_eq!(tuples.old[..3], [Field::Null, Field::Unchanged, Field::Text(15..16)]);
    data_row(&query_row(), &mut tuples.new).unwrap();
    assert_eq!(tuples.new[6].to_text(&query_row()), VALUES[5]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_stream_packet_never_panics(packet in damaged(packets())) {
        let mut tuples = Tuples::default();
        if let Ok(Packet::Data { message, .. }) = Packet::parse(&packet) {
            let _ = Message::parse(message, &mut tuples);
            render(message, &[tuples.old, tuples.new].concat());
        }
    }

    #[test]
    fn a_damaged_row_of_a_read_never_panics(row in damaged(vec![query_row()])) {
        let mut fields = Vec::new();
        let _ = data_row(&row, &mut fields);
        render(&row, &fields);
    }

    #[test]
    fn damaged_positions_and_errors_never_panic(text in damaged(vec![b"1A/F0".into(), b"7:9:7,8".into(), b"C28P01\0Mno\0\0".into()])) {
        Failure::from_server(&text);
        let text = String::from_utf8_lossy(&text);
        let _ = (text.parse::<Lsn>(), text.parse::<Snapshot>());
    }

    #[test]
    fn damaged_framing_ends_in_an_error(wire in damaged(vec![framed()])) {
        let socket: Box<dyn Socket> = Box::new(std::io::Cursor::new(wire.clone()));
        let mut frames = Frames::new(tokio::io::split(socket).0);
        let mut delivered = 0;
        while let Some(Ok(_)) = futures_util::FutureExt::now_or_never(tokio::task::unconstrained(frames.fill())) {
            while let Ok(Some((_, body))) = frames.buffered() {
                delivered += body.len() + 5;
            }
        }
        prop_assert!(delivered <= wire.len());
    }
}

fn framed() -> Vec<u8> {
    let mut wire = Vec::new();
    for packet in packets() {
        wire.put_u8(b'd');
        wire.put_u32(packet.len() as u32 + 4);
        wire.extend(packet);
    }
    wire
}
