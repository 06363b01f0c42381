//! Row comparison from the servers' text to the report, without the servers.

use cdcbench_checker::Options;
use cdcbench_checker::offline::{Row, Types, compare_rows};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

const ROWS: usize = 200_000;
const ORDERS: [Types<'static>; 7] = [
    ("bigint", "bigint"),
    ("varchar(64)", "varchar(256)"),
    ("bigint", "bigint"),
    ("decimal(12,2)", "decimalv3(12, 2)"),
    ("int", "int"),
    ("varchar(100)", "varchar(400)"),
    ("datetime(3)", "datetime(3)"),
];

fn order(id: usize) -> Row {
    let cells = [
        (id + 1).to_string(),
        format!("NO-{id:020}"),
        (id * 7919 % 1_000_003).to_string(),
        format!("{}.{:02}", id % 9973, id % 100),
        (id % 5).to_string(),
        format!("a note of some length about order {id}"),
        format!("2031-04-05 06:{:02}:{:02}.{:03}", id / 60 % 60, id % 60, id % 1000),
    ];
    cells.map(Some).into()
}

fn comparison(criterion: &mut Criterion) {
    let source: Vec<Row> = (0..ROWS).map(order).collect();
    let scattered: Vec<Row> = (0..ROWS).map(|at| order(at * 7919 % ROWS)).collect();
    let mut edited = source.clone();
    edited.iter_mut().step_by(100).for_each(|row| row[4] = None);
    let (roomy, cramped) = (
        Options::default(),
        Options {
            memory_bytes: 4 << 20,
            ..Options::default()
        },
    );

    let mut group = criterion.benchmark_group("compare");
    group.throughput(Throughput::Elements(ROWS as u64)).sample_size(10);
    for (name, target, options, different) in [
        ("same order", &source, &roomy, 0),
        ("one percent different", &edited, &roomy, ROWS / 100),
        ("another order", &scattered, &roomy, 0),
        ("another order, spilled", &scattered, &cramped, 0),
    ] {
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                let report =
                    compare_rows(&ORDERS, 1, [&source, target], options).expect("temporary files can be written");
                assert_eq!(report.counts.wrong(), different as u64);
            });
        });
    }
    group.finish();
}

criterion_group!(benches, comparison);
criterion_main!(benches);
