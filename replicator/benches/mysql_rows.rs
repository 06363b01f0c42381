//! Decoding of binlog row events into the feed, on the `orders` table.

use std::hint::black_box;

use cdcbench_replicator::model::Position;
use cdcbench_replicator::source::ChangeWriter;
use cdcbench_replicator::source::mysql::offline::RowDecoder;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

const CREATE: &str = "CREATE TABLE orders (id BIGINT PRIMARY KEY, order_no VARCHAR(64), user_id BIGINT, \
                      amount DECIMAL(12,2), status INT, note VARCHAR(100), create_time DATETIME(3))";
/// Flags, names, the seven column types, and their sizes.
const MAP: &[u8] = b"\x01\0\x04shop\0\x06orders\0\x07\x08\x0f\x08\xf6\x03\x0f\x12\x07\x00\x01\x0c\x02\x90\x01\x03";
const INSERT: u8 = 23;
const UPDATE: u8 = 24;

fn image(id: u64, note: &str) -> Vec<u8> {
    let text = |text: &str| [&(text.len() as u16).to_le_bytes(), text.as_bytes()].concat();
    let amount = [&[0x80][..], &(id as u32 * 37).to_be_bytes(), &[99]].concat();
    let time = [0x99, 0xB2, 0xBA, 0x10, 0x83, 0x11, 0xD0];
    let (no_nulls, order_no, user) = ([0], text(&format!("ORD-{id:016}")), (id * 7919).to_le_bytes());
    [
        &no_nulls[..],
        &id.to_le_bytes(),
        &order_no,
        &user,
        &amount,
        &[3, 0, 0, 0],
        &text(note),
        &time,
    ]
    .concat()
}

/// The servers cut a statement's rows into events of about 8 kB.
fn event(kind: u8, note: &str) -> (Vec<u8>, u64) {
    let images = if kind == UPDATE { 2 } else { 1 };
    let mut data = [&[0; 8][..], &[7], &[0x7F; 2][..images]].concat();
    let mut rows = 0;
    while data.len() < 8000 {
        data.extend(image(1_000_000 + rows, note).repeat(images));
        rows += 1;
    }
    (data, rows)
}

fn decode_rows(criterion: &mut Criterion) {
    let (mut feed, _outlet) = ChangeWriter::new(Position::default(), std::env::temp_dir());
    let decoder = RowDecoder::new(CREATE, MAP, &mut feed).unwrap();
    let (ascii, chinese) = ("please leave it with the neighbour", "请放在门口的快递柜里面");
    let mut group = criterion.benchmark_group("mysql_rows");
    for (name, kind, note) in [
        ("insert", INSERT, ascii),
        ("update", UPDATE, ascii),
        ("non_ascii", INSERT, chinese),
    ] {
        let (data, rows) = event(kind, note);
        group
            .throughput(Throughput::Elements(rows))
            .bench_function(name, |bencher| {
                bencher.iter(|| {
                    decoder.decode(kind, black_box(&data), &mut feed).unwrap();
                    feed.rollback();
                });
            });
    }
}

criterion_group!(benches, decode_rows);
criterion_main!(benches);
