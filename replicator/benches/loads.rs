//! From a row's cells to the body of a load, on the `orders` table: encoding alone, and with a buffer's batching.

use std::hint::black_box;

use cdcbench_replicator::model::ChangeOffset;
use cdcbench_replicator::model::{Cell, Checkpoint, Column, ColumnType, Fill, KeyId, Rows, TableName, TableSchema};
use cdcbench_replicator::sink::{Encoder, Layout, Release, Rules};
use cdcbench_replicator::table::{Cursor, Limits, LoadBuffer};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use tokio::time::Instant;

const ROWS: u64 = 50_000;

fn orders() -> TableSchema {
    let columns = [
        ("id", ColumnType::BigInt),
        ("order_no", ColumnType::Varchar { chars: 64 }),
        ("user_id", ColumnType::BigInt),
        (
            "amount",
            ColumnType::Decimal {
                precision: 12,
                scale: 2,
            },
        ),
        ("status", ColumnType::Int),
        ("note", ColumnType::Varchar { chars: 100 }),
        ("create_time", ColumnType::DateTime { precision: 3 }),
    ];
    let column = |((name, kind), id): ((&str, _), _)| Column {
        id,
        name: name.into(),
        kind,
        fill: Fill::Null,
        native: String::new(),
    };
    TableSchema {
        name: TableName {
            database: "shop".into(),
            schema: None,
            table: "orders".into(),
        },
        lineage: 1,
        columns: columns.into_iter().zip(1..).map(column).collect(),
        key: vec![0],
        deferrable_key: false,
        unique_keys: Vec::new(),
        rejection: None,
    }
}

fn rows(keys: u64, note: &str) -> Rows {
    let mut rows = Rows::default();
    for number in 0..ROWS {
        let id = 1_000_000 + number % keys;
        let texts = [
            id.to_string(),
            format!("ORD-{id:016}"),
            (id * 7919).to_string(),
            format!("{number}.99"),
        ];
        let texts = texts
            .iter()
            .map(String::as_str)
            .chain(["3", note, "2027-01-04 11:13:07.250"]);
        rows.push_cells(texts.map(|text| Cell::Value(text.as_bytes())));
    }
    rows
}

fn make_loads(criterion: &mut Criterion) {
    let schema = orders();
    let rules = Rules {
        max_string_bytes: 1 << 20,
        full_deletes: false,
        release: Release::Unknown,
    };
    let encoder = Encoder::new(&schema, &Layout::merging(&[&schema], false).unwrap(), None, rules);
    let (ascii, chinese) = ("please leave it with the neighbour", "请放在门口的快递柜里面");
    let mut group = criterion.benchmark_group("loads");
    group.throughput(Throughput::Elements(ROWS));

    for (name, note) in [
        ("encode", ascii),
        ("encode_non_ascii", chinese),
        ("encode_escaped", "say \"hello\"\nand go"),
    ] {
        let (rows, mut body) = (rows(ROWS, note), Vec::new());
        let rows: Vec<Vec<_>> = rows.iter().map(|row| row.cells().collect()).collect();
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                body.clear();
                rows.iter()
                    .for_each(|cells| _ = encoder.upsert(black_box(cells), &mut body).unwrap());
            });
        });
    }

    let cursor = Cursor::new(Checkpoint::default());
    for (name, keys) in [("batch", ROWS), ("batch_hot_keys", 100)] {
        let (rows, mut buffer) = (
            rows(keys, ascii),
            LoadBuffer::new(Limits {
                rows: ROWS as usize,
                bytes: usize::MAX,
            }),
        );
        let rows: Vec<Vec<_>> = rows.iter().map(|row| row.cells().collect()).collect();
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                for cells in &rows {
                    let key = KeyId::of(&schema, cells, 0).unwrap();
                    buffer
                        .write(key, cursor.boundary(), 0, |body| encoder.upsert(cells, body))
                        .unwrap();
                }
                let sealed = buffer.seal(ChangeOffset::default(), Instant::now()).unwrap();
                buffer.finish(black_box(sealed.body));
            });
        });
    }
}

criterion_group!(benches, make_loads);
criterion_main!(benches);
