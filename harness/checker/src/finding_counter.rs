//! Counts one table's findings and keeps examples of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::ambiguity::AmbiguousRows;
use crate::diff::Finding;
use crate::layout::{Disagreement, Layout};
use crate::value::Explanation;
use crate::{
    ColumnValues, Counts, Example, Field, Loss, LossReport, Mismatch, Options, TableName, TableReport, Tolerance,
    ToleranceReport, row,
};

const SHOWN_CHARS: usize = 200;
const ORDER_BYTES: usize = 64;

pub(crate) struct FindingCounter {
    layout: Arc<Layout>,
    options: Options,
    pub(crate) counts: Counts,
    pub(crate) settled: u64,
    pub(crate) ambiguous_rows: AmbiguousRows,
    /// For each kind, those with the lowest keys, so that a report does not depend on the order of reading.
    examples: [Vec<(Vec<u8>, Example)>; 4],
    losses: BTreeMap<(usize, Loss), (u64, Example)>,
    tolerances: BTreeSet<(Tolerance, usize)>,
}

impl FindingCounter {
    pub(crate) fn new(layout: Arc<Layout>, options: &Options) -> Self {
        let mut tolerances = BTreeSet::new();
        for (at, column) in layout.columns.iter().enumerate() {
            let marked = column.marker.iter().flat_map(|marker| {
                [
                    Some(Tolerance::EventType),
                    (!marker.deleted.is_empty()).then_some(Tolerance::SoftDelete),
                ]
            });
            tolerances.extend(
                marked
                    .chain([column.rule.tolerance()])
                    .flatten()
                    .map(|tolerance| (tolerance, at)),
            );
        }
        Self {
            layout,
            options: options.clone(),
            counts: Counts::default(),
            settled: 0,
            ambiguous_rows: AmbiguousRows::default(),
            examples: Default::default(),
            losses: BTreeMap::new(),
            tolerances,
        }
    }

    pub(crate) fn add(&mut self, finding: &Finding<'_>) {
        let layout = &*self.layout;
        if finding.is_kept(layout) {
            self.counts.kept += finding.count;
            return;
        }
        if finding.both().is_none() {
            let is_ambiguous = self.ambiguous_rows.take_lone_row(layout, finding);
            if is_ambiguous {
                return;
            }
        }
        let (kind, counter) = match (finding.both(), &finding.source) {
            (Some((source, target)), _) => {
                let mut explained = true;
                for found in layout.disagreements(source, target) {
                    match found.explanation {
                        None => explained &= self.ambiguous_rows.take_value(layout, finding, found.column),
                        Some(Explanation::Equal(tolerance)) => drop(self.tolerances.insert((tolerance, found.column))),
                        Some(Explanation::Lossy(loss)) => {
                            let first = || {
                                (
                                    0,
                                    example(layout, Mismatch::Different, source, vec![values(layout, &found)]),
                                )
                            };
                            self.losses.entry((found.column, loss)).or_insert_with(first).0 += finding.count;
                        }
                    }
                }
                if explained {
                    return;
                }
                (Mismatch::Different, &mut self.counts.different)
            }
            (None, Some(_)) => (Mismatch::Missing, &mut self.counts.missing),
            (None, None) if finding.repeats => (Mismatch::Duplicated, &mut self.counts.duplicated),
            (None, None) => (Mismatch::Extra, &mut self.counts.extra),
        };
        *counter += finding.count;
        self.keep_example(kind, finding);
    }

    fn keep_example(&mut self, kind: Mismatch, finding: &Finding<'_>) {
        let layout = &*self.layout;
        let kept = &mut self.examples[kind as usize];
        let row = finding.row();
        let order = &row[..row.len().min(ORDER_BYTES)];
        let place = kept.partition_point(|(other, _)| other.as_slice() <= order);
        if place >= self.options.examples {
            return;
        }
        let columns = match finding.both() {
            Some((source, target)) => {
                let unexplained = layout
                    .disagreements(source, target)
                    .filter(|found| found.explanation.is_none());
                unexplained.map(|found| values(layout, &found)).collect()
            }
            None if layout.is_keyed() => {
                let lone = |Field { column, value }| {
                    let value = value.map(|value| excerpt(&value, 0));
                    let (source, target) = if kind == Mismatch::Missing {
                        (value, None)
                    } else {
                        (None, value)
                    };
                    ColumnValues { column, source, target }
                };
                fields(layout, row).skip(layout.key_columns).map(lone).collect()
            }
            None => Vec::new(),
        };
        kept.insert(place, (order.to_vec(), example(layout, kind, row, columns)));
        kept.truncate(self.options.examples);
    }

    /// Takes back all that would fail the check, and returns how many rows or values that was.
    pub(crate) fn withdraw_failures(&mut self) -> u64 {
        let wrong = self.counts.wrong();
        self.counts = Counts {
            missing: 0,
            extra: 0,
            duplicated: 0,
            different: 0,
            ..self.counts
        };
        self.examples = Default::default();
        let lossy = self.losses.extract_if(.., |(_, loss), _| !self.options.allows(*loss));
        wrong + lossy.map(|(_, (values, _))| values).sum::<u64>()
    }

    pub(crate) fn into_report(self, target: TableName, sources: Vec<TableName>) -> TableReport {
        let names: Vec<String> = self.layout.columns.iter().map(|column| column.name.clone()).collect();
        let loss = |((column, loss), (values, example)): ((usize, Loss), _)| LossReport {
            loss,
            column: names[column].clone(),
            values,
            allowed: self.options.allows(loss),
            example: Some(example),
        };
        let tolerance = |(tolerance, column): (_, usize)| ToleranceReport {
            tolerance,
            column: names[column].clone(),
        };
        TableReport {
            target,
            sources,
            filters: Vec::new(),
            column_definitions: Vec::new(),
            keeps_deleted_rows: false,
            key: names[..self.layout.key_columns].to_vec(),
            counts: self.counts,
            settled: self.settled,
            examples: self
                .examples
                .into_iter()
                .flatten()
                .map(|(_, example)| example)
                .collect(),
            losses: self.losses.into_iter().map(loss).collect(),
            tolerances: self.tolerances.into_iter().map(tolerance).collect(),
            columns: names,
        }
    }
}

pub(crate) fn fields<'a>(layout: &'a Layout, row: &'a [u8]) -> impl Iterator<Item = Field> + 'a {
    let named = layout.columns.iter().zip(row::cells(row));
    named.map(|(column, cell)| Field {
        column: column.name.clone(),
        value: column.rule.show(cell),
    })
}

fn example(layout: &Layout, kind: Mismatch, row: &[u8], columns: Vec<ColumnValues>) -> Example {
    let short = |field: Field| Field {
        value: field.value.map(|value| excerpt(&value, 0)),
        ..field
    };
    Example {
        kind,
        key: fields(layout, layout.identity(row)).map(short).collect(),
        columns,
    }
}

fn values(layout: &Layout, found: &Disagreement<'_>) -> ColumnValues {
    let column = &layout.columns[found.column];
    let source = column.rule.show(found.source);
    let target = column.rule.show(found.target);
    let shared = source
        .iter()
        .zip(&target)
        .flat_map(|(a, b)| a.chars().zip(b.chars()))
        .take_while(|(a, b)| a == b)
        .count();
    let from = if shared < SHOWN_CHARS {
        0
    } else {
        shared - SHOWN_CHARS / 4
    };
    let short = |value: Option<String>| value.map(|value| excerpt(&value, from));
    ColumnValues {
        column: column.name.clone(),
        source: short(source),
        target: short(target),
    }
}

fn excerpt(value: &str, from: usize) -> String {
    let (shown, length): (String, _) = (
        value.chars().skip(from).take(SHOWN_CHARS).collect(),
        value.chars().count(),
    );
    if from == 0 && length <= SHOWN_CHARS {
        return shown;
    }
    let dots = |cut: bool| if cut { "..." } else { "" };
    format!(
        "{}{shown}{} ({length} characters)",
        dots(from > 0),
        dots(from + SHOWN_CHARS < length)
    )
}
