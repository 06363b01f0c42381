//! A report as a person reads it.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use crate::{Counts, Example, LossReport, Mismatch, Report, TableReport, Verdict, escape_controls, quoted};

/// With more tables than this, those with nothing to say are not listed.
const MAX_QUIET_TABLES: usize = 20;
const MAX_COLUMNS_SHOWN: usize = 6;

fn some_of(items: impl Iterator<Item = String>) -> String {
    let items: Vec<_> = items.collect();
    let shown = items[..items.len().min(MAX_COLUMNS_SHOWN)].join(", ");
    match items.len().checked_sub(MAX_COLUMNS_SHOWN) {
        Some(more @ 1..) => format!("{shown} and {more} more"),
        _ => shown,
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Display for Counts {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&counted(self.source_rows, "row"))?;
        let kinds = [
            (self.missing, "missing"),
            (self.extra, "extra"),
            (self.duplicated, "duplicated"),
            (self.different, "different"),
            (self.kept, "kept after deletion"),
        ];
        kinds
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, kind)| write!(f, ", {count} {kind}"))
    }
}

impl Display for Example {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.key_text())?;
        let columns = self.columns.iter().map(|values| {
            let source = quoted(values.source.as_deref());
            let target = quoted(values.target.as_deref());
            match self.kind {
                Mismatch::Different => {
                    format!("{} is {source} in the source and {target} in the target", values.column)
                }
                Mismatch::Missing => format!("{}={source}", values.column),
                Mismatch::Extra | Mismatch::Duplicated => format!("{}={target}", values.column),
            }
        });
        if self.columns.is_empty() {
            Ok(())
        } else {
            write!(f, ": {}", some_of(columns))
        }
    }
}

fn describe_table(table: &TableReport) -> Vec<String> {
    let status = if table.fails() { "FAIL" } else { "ok  " };
    let sources = some_of(table.sources.iter().map(ToString::to_string));
    let mut heading = format!("{status}  {sources} -> {}: {}", table.target, table.counts);
    if table.settled > 0 {
        heading += &format!(" ({} agreed when read again)", table.settled);
    }
    let mut lines = vec![heading];
    for example in &table.examples {
        lines.push(format!(
            "      {:<11}{example}",
            format!("{:?}", example.kind).to_lowercase()
        ));
    }
    for LossReport {
        loss,
        column,
        values,
        allowed,
        example,
    } in &table.losses
    {
        let values = counted(*values, "value");
        let standing = if *allowed { "allowed" } else { "not allowed" };
        lines.push(format!(
            "      loss       {loss} in {column}, {values}, {standing}: {}",
            loss.meaning()
        ));
        lines.extend(example.iter().map(|example| format!("                 {example}")));
    }
    lines
}

fn describe_tolerances(tables: &[TableReport]) -> impl Iterator<Item = String> {
    let mut columns_by_tolerance = BTreeMap::<_, Vec<_>>::new();
    for table in tables {
        for used in &table.tolerances {
            let column = format!("{}.{}", table.target.name, used.column);
            columns_by_tolerance.entry(used.tolerance).or_default().push(column);
        }
    }
    columns_by_tolerance.into_iter().map(|(tolerance, columns)| {
        format!(
            "tolerance {tolerance} ({}): {}",
            some_of(columns.into_iter()),
            tolerance.meaning()
        )
    })
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_listed =
            |table: &&TableReport| self.tables.len() <= MAX_QUIET_TABLES || table.fails() || !table.losses.is_empty();
        let mut lines: Vec<_> = self.tables.iter().filter(is_listed).flat_map(describe_table).collect();
        for difference in &self.schema {
            lines.push(format!(
                "{}  {}",
                if difference.kind.fails() { "FAIL" } else { "note" },
                difference.detail
            ));
        }
        lines.extend(self.unused_rules.iter().map(|rule| format!("note  {rule}")));
        lines.extend(
            self.allowed
                .iter()
                .map(|gap| format!("not compared, as allowed: {}: {}", gap.what, gap.why)),
        );
        lines.extend(self.not_compared.iter().map(|gap| format!("not compared: {gap}")));
        lines.extend(describe_tolerances(&self.tables));
        for line in lines {
            writeln!(f, "{}", escape_controls(&line))?;
        }
        let verdict = match self.verdict() {
            Verdict::Pass => "PASS",
            Verdict::Fail => "FAIL",
            Verdict::Inconclusive => "INCONCLUSIVE",
        };
        write!(
            f,
            "{verdict}: {} compared, {}",
            counted(self.tables.len() as u64, "table"),
            self.totals()
        )
    }
}
