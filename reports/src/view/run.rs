//! One run: its short summary and its full page.

use super::{hops, passes, route};
use crate::history::{TableCheck, WrongKind, WrongRow};
use crate::metric::Metric;
use crate::page::units::{self, count, plural};
use crate::page::{Block, Cell, Chart, Figure, Page};
use crate::result::{Latency, Throughput};
use crate::{Outcome, Run, Verdict};

/// Longer values are cut to the part where they differ. `result.json` has them whole.
const MAX_VALUE_CHARS: usize = 60;

pub(crate) fn summary(run: &Run) -> Page {
    let mut page = opening(run, 8);
    if run.stages.iter().any(|stage| stage.name != stage.kind.to_string()) {
        page.blocks.extend(stages(run).titled("Stages"));
    }
    page.blocks.extend(faults(run).titled("Faults"));
    if run.verdict != Verdict::Pass {
        page.blocks
            .extend(Block::Code(run.command.clone()).titled("To repeat it"));
    }
    page
}

pub(super) fn full(run: &Run, charts: Option<&Vec<Chart>>) -> Page {
    let mut page = opening(run, 100);
    let blocks = &mut page.blocks;
    blocks.extend(charts.cloned().map(Block::Charts));
    blocks.extend(faults(run).titled("Faults"));
    blocks.extend(stages(run).titled("Stages"));
    blocks.extend(anomalies(run).titled("Anomalies"));
    blocks.extend(tables(run).titled("Tables checked"));
    let setup = vec![setup(run), Block::Code(run.command.clone())];
    blocks.push(Block::Details {
        title: "Set-up, and the command that repeats it".into(),
        open: false,
        blocks: setup,
    });
    page
}

fn opening(run: &Run, max_rows: usize) -> Page {
    let reasons = run
        .reasons
        .iter()
        .take(max_rows)
        .map(|reason| Cell::judged(reason.verdict, reason.parts().0));
    let mut findings: Vec<_> = reasons.collect();
    if run.reasons.len() > max_rows {
        findings.push(format!("and {} more, in result.json", run.reasons.len() - max_rows).into());
    }
    findings.extend(run.notes.iter().map(|note| note.as_str().into()));
    let mut blocks = vec![Block::List(findings)];
    blocks.extend(
        run.reasons
            .iter()
            .map(|reason| Block::Code(reason.parts().1.to_owned())),
    );
    blocks.push(Block::Figures(figures(run)));
    if !run.check.tolerances.is_empty() {
        blocks.push(Block::Note(format!(
            "Compared with these tolerances: {}.",
            run.check.tolerances.join("; ")
        )));
    }
    blocks.extend(hops::build_latency_table(run).titled("Latency by hop"));
    if let Some(passes) = &run.passes {
        blocks.extend(passes::build_incomplete_table(passes, max_rows).titled("Incomplete tables during a pass"));
    }
    if run.outcome == Outcome::Diverged {
        blocks.extend(wrong_rows(run, max_rows).titled("Wrong rows"));
        blocks.extend(hops::build_blame_table(run, max_rows).titled("Blame"));
    }
    let causes = run
        .pipeline
        .root_causes
        .iter()
        .filter(|cause| !run.reasons.iter().any(|reason| reason.text.ends_with(*cause)));
    blocks.extend(Block::Code(causes.cloned().collect::<Vec<_>>().join("\n")).titled("What the pipeline reported"));
    let subject = format!("{}, {}, seed {}", run.case(), route([run]), run.seed);
    Page {
        subject,
        verdict: run.verdict,
        answer: answer(run),
        blocks,
    }
}

fn answer(run: &Run) -> String {
    let rows = format!(
        "{} in {}",
        plural(run.check.rows, "row"),
        plural(run.check.tables.len() as u64, "table")
    );
    match (run.outcome, run.verdict) {
        (Outcome::Consistent, Verdict::Pass) => format!("Consistent: {rows} compared, and all are equal."),
        (Outcome::Consistent, Verdict::Fail) => format!("Ended consistent ({rows}), but broke a rule on the way."),
        (Outcome::Consistent, Verdict::Inconclusive) => {
            format!("Ended consistent ({rows}), but the run was not the one asked for.")
        }
        (Outcome::Stopped, Verdict::Pass) => "Stopped as expected, said why, and wrote no wrong row.".to_owned(),
        (Outcome::Stopped, _) => "Stopped, said why, and wrote no wrong row.".to_owned(),
        (Outcome::Diverged, _) => "Diverged: the target does not match the source.".to_owned(),
        (Outcome::Unknown, _) => "Unknown: the run does not prove the rows right.".to_owned(),
    }
}

fn figures(run: &Run) -> Vec<Figure> {
    let mut figures = latency_figures(&run.latency_ms);
    let mut add = |metric: Metric, detail: String| {
        figures.extend(
            metric
                .of(run)
                .map(|value| Figure::new(&metric.to_string(), Cell::number(metric.show(value)), detail)),
        );
    };
    add(Metric::Loads, format!("committed by {}", run.environment.target));
    add(Metric::Throughput, throughput_basis(&run.throughput));
    add(
        Metric::Cpu,
        run.pipeline.cpu_seconds.map_or("of the pipeline".to_owned(), |cpu| {
            format!("{} in the whole run", units::seconds(cpu))
        }),
    );
    add(Metric::Memory, "of the pipeline's processes".to_owned());
    figures.extend(run.passes.iter().flat_map(passes::list_figures));
    if let Some(repairs) = run.pipeline.repairs.filter(|repairs| *repairs > 0) {
        figures.push(Figure::new(
            "repairs",
            Cell::number(count(repairs)),
            "copies made again from the source",
        ));
    }
    figures
}

fn latency_figures(latency: &Latency) -> Vec<Figure> {
    let show = |value: Option<f64>| Cell::maybe(value, units::millis);
    if latency.samples == 0 {
        return Vec::new();
    }
    let sampling = format!(
        "{}, resolution {}",
        plural(latency.samples, "sample"),
        show(latency.resolution).text
    );
    let tail = format!(
        "max {}; p99 from due time {}",
        show(latency.from_commit.max).text,
        show(latency.from_due.p99).text
    );
    vec![
        Figure::new("median latency", show(latency.from_commit.p50), sampling),
        Figure::new("p99 latency", show(latency.from_commit.p99), tail),
    ]
}

fn throughput_basis(throughput: &Throughput) -> String {
    let of = throughput.of.map(|kind| format!("{kind} of ")).unwrap_or_default();
    let caveats: String = list_caveats(throughput).map(|caveat| format!(", {caveat}")).collect();
    format!(
        "{of}{} in {}{caveats}",
        plural(throughput.rows, "row"),
        units::seconds(throughput.seconds)
    )
}

fn list_caveats(throughput: &Throughput) -> impl Iterator<Item = &'static str> {
    [
        throughput.pipeline_only.then_some("pipeline-only"),
        throughput.too_short.then_some("short drain"),
    ]
    .into_iter()
    .flatten()
}

/// Throughput for a table, where a figure must carry its own caveats.
pub(super) fn throughput_cell(throughput: &Throughput) -> Cell {
    let caveats: String = list_caveats(throughput).map(|caveat| format!(" ({caveat})")).collect();
    Cell::maybe(throughput.rows_per_s, |rate| {
        format!("{}{caveats}", units::rows_per_s(rate))
    })
}

fn wrong_rows(run: &Run, most: usize) -> Block {
    let tables = run.check.tables.iter();
    let mut examples: Vec<_> = tables
        .flat_map(|table| {
            table
                .examples
                .iter()
                .enumerate()
                .map(move |(rank, row)| (rank, table, row))
        })
        .collect();
    // Every table gets to show its first example before any shows a second.
    examples.sort_by_key(|(rank, _, row)| (row.kind != WrongKind::NeverHeld, *rank));
    let rows = examples
        .into_iter()
        .flat_map(|(_, table, row)| wrong_row(table, row))
        .take(most);
    Block::table(["table", "key", "row is", "column", "source", "target", "loads"], rows)
}

fn wrong_row(table: &TableCheck, row: &WrongRow) -> Vec<Vec<Cell>> {
    let kind = match row.kind {
        WrongKind::Missing => "missing",
        WrongKind::Extra => "extra",
        WrongKind::Duplicated => "duplicated",
        WrongKind::Different => "different",
        WrongKind::NeverHeld => "never held",
    };
    let line = |column: &str, [source, target]: [String; 2]| {
        let loads = row.loads[row.loads.len().saturating_sub(3)..].join(" ");
        let (table, key) = (table.table.as_str(), row.key.as_str());
        vec![
            table.into(),
            key.into(),
            Cell::judged(Verdict::Fail, kind),
            column.into(),
            source.into(),
            target.into(),
            loads.into(),
        ]
    };
    if row.columns.is_empty() || matches!(row.kind, WrongKind::Missing | WrongKind::Extra | WrongKind::Duplicated) {
        return vec![line("", Default::default())];
    }
    row.columns
        .iter()
        .map(|pair| line(&pair.column, excerpts(&pair.source, &pair.target)))
        .collect()
}

fn excerpts(source: &str, target: &str) -> [String; 2] {
    let shared = source.chars().zip(target.chars()).take_while(|(a, b)| a == b).count();
    let skip = if shared < MAX_VALUE_CHARS {
        0
    } else {
        shared - MAX_VALUE_CHARS / 2
    };
    [source, target].map(|value| {
        let part: String = value.chars().skip(skip).take(MAX_VALUE_CHARS).collect();
        let dots = |cut: bool| if cut { "…" } else { "" };
        format!(
            "{}{part}{}",
            dots(skip > 0),
            dots(value.chars().count() > skip + MAX_VALUE_CHARS)
        )
    })
}

fn stages(run: &Run) -> Block {
    let rows = run.stages.iter().map(|stage| {
        vec![
            stage.name.as_str().into(),
            Cell::number(count(stage.throughput.rows)),
            Cell::number(units::seconds(stage.throughput.seconds)),
            throughput_cell(&stage.throughput),
            Cell::maybe(stage.latency_ms.from_commit.p50, units::millis),
            Cell::maybe(stage.latency_ms.from_commit.p99, units::millis),
            Cell::maybe(stage.loads_per_s, units::number),
            Cell::maybe(stage.throughput.cpu_seconds_per_million, |cpu| Metric::Cpu.show(cpu)),
            Cell::maybe(stage.latency_ms.write.p99, units::millis),
        ]
    });
    Block::table(
        [
            "stage",
            "rows",
            "took",
            "throughput",
            "median",
            "p99",
            "loads/s",
            "CPU/million",
            "source write p99",
        ],
        rows,
    )
}

fn faults(run: &Run) -> Block {
    let rows = run.faults.iter().map(|fault| {
        let name = match fault.overlaps.as_slice() {
            [] => fault.name.clone(),
            [other] => format!("{} (overlaps {other})", fault.name),
            others => format!("{} (overlaps {} faults)", fault.name, others.len()),
        };
        vec![
            name.into(),
            fault
                .start_s
                .map_or(Cell::judged(Verdict::Inconclusive, "did not fire"), |at| {
                    Cell::number(units::seconds(at))
                }),
            Cell::maybe(
                fault.end_s.zip(fault.start_s).map(|(end, start)| end - start),
                units::seconds,
            ),
            Cell::maybe(fault.peak_lag_ms, units::millis),
            Cell::maybe(fault.catch_up_ms, units::millis),
        ]
    });
    Block::table(["fault", "at", "lasted", "peak lag", "caught up in"], rows)
}

fn anomalies(run: &Run) -> Block {
    let rows = run.anomalies.iter().take(50).map(|anomaly| {
        let texts = [anomaly.kind.name(), &anomaly.table, &anomaly.key, &anomaly.detail].map(Cell::from);
        [Cell::number(units::duration(anomaly.at))]
            .into_iter()
            .chain(texts)
            .collect()
    });
    Block::table(["at", "kind", "table", "key", "what was seen"], rows)
}

fn tables(run: &Run) -> Block {
    let rows = run.check.tables.iter().map(|table| {
        let mut cells = vec![table.table.as_str().into(), table.key.join(", ").into()];
        let counts = [
            table.columns.len() as u64,
            table.rows,
            table.missing,
            table.extra,
            table.duplicated,
            table.different,
        ];
        cells.extend(counts.map(|value| Cell::number(count(value))));
        cells
    });
    Block::table(
        [
            "table",
            "key",
            "columns",
            "rows",
            "missing",
            "extra",
            "duplicated",
            "different",
        ],
        rows,
    )
}

fn setup(run: &Run) -> Block {
    let (environment, writes) = (&run.environment, &run.writes);
    let mut facts = vec![
        ("scenario".to_owned(), run.setup.description.clone()),
        (
            "started".to_owned(),
            run.started.map(|at| format!("{at:.0}")).unwrap_or_default(),
        ),
        (
            "environment".to_owned(),
            format!("{}, into {}", environment.name, environment.target),
        ),
        ("hardware".to_owned(), environment.hardware.to_string()),
    ];
    if let Some((written, requested)) = writes.rows_per_s.zip(writes.requested_rows_per_s) {
        let (written, requested) = (units::number(written), units::rows_per_s(requested));
        facts.push((
            "writes".to_owned(),
            format!(
                "{written} of {requested}, with {}",
                plural(writes.late_starts, "late start")
            ),
        ));
    }
    facts.extend(
        environment
            .versions
            .iter()
            .map(|(part, version)| (format!("{part} version"), version.clone())),
    );
    facts.extend(run.settings.clone());
    let rows = facts.into_iter().filter(|(_, value)| !value.is_empty());
    Block::table(
        ["name", "value"],
        rows.map(|(name, value)| vec![name.into(), value.into()]),
    )
}
