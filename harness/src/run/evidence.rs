//! The checker's report as a run's history records it.

use std::collections::BTreeSet;
use std::time::Duration;

use cdcbench_checker::{ColumnValues, Example, LossReport, Mismatch, Report, SchemaChange, TableReport, quoted};
use cdcbench_reports::history::{
    Check, CheckTrigger, ColumnDefinition, Loss, TableCheck, ValuePair, WrongKind, WrongRow,
};

/// At [`CheckTrigger::Stopped`], `report` must come from `SourceRowHistory::judge`. `rename` is given table names, and sentences that
/// hold them, to take the run's own prefix out.
pub fn to_check(report: &Report, at: Duration, trigger: CheckTrigger, rename: &dyn Fn(&str) -> String) -> Check {
    let mut tables: Vec<_> = report
        .tables
        .iter()
        .map(|table| table_check(table, trigger, rename))
        .collect();
    for difference in report.schema.iter().filter(|difference| difference.kind.fails()) {
        let table = rename(&difference.table.to_string());
        // The pipeline may have written the table under another name, so the expected one is given in full.
        let is_missing_table = difference.kind == SchemaChange::MissingTable;
        let detail = if is_missing_table {
            difference.detail.clone()
        } else {
            rename(&difference.detail)
        };
        match tables.iter_mut().find(|known| known.table == table) {
            Some(known) => known.schema_differences.push(detail),
            None => tables.push(TableCheck {
                table,
                schema_differences: vec![detail],
                ..TableCheck::default()
            }),
        }
    }
    let not_compared = report.not_compared.iter().map(|gap| rename(&gap.to_string()));
    let tolerances: BTreeSet<_> = report
        .tables
        .iter()
        .flat_map(|table| &table.tolerances)
        .map(|used| used.tolerance)
        .collect();
    let unfed = report.schema.iter().filter(|difference| !difference.kind.fails());
    let mut tolerances: Vec<_> = tolerances.iter().map(ToString::to_string).collect();
    tolerances.extend(unfed.map(|difference| rename(&difference.detail)));
    tolerances.extend(
        report
            .allowed
            .iter()
            .map(|gap| format!("{} was not compared, as allowed", rename(&gap.what))),
    );
    Check {
        at,
        trigger,
        tables,
        not_compared: not_compared.collect(),
        tolerances,
        ..Check::default()
    }
}

fn table_check(table: &TableReport, trigger: CheckTrigger, rename: &dyn Fn(&str) -> String) -> TableCheck {
    let (counts, stopped) = (table.counts, trigger == CheckTrigger::Stopped);
    TableCheck {
        table: rename(&table.target.to_string()),
        sources: table.sources.iter().map(|source| rename(&source.to_string())).collect(),
        filters: (!stopped).then(|| table.filters.iter().map(|filter| rename(filter)).collect()),
        key: table.key.clone(),
        columns: table.columns.clone(),
        column_definitions: (!stopped).then(|| list_column_definitions(table, rename)),
        rows: if stopped {
            counts.target_rows
        } else {
            counts.source_rows
        },
        missing: counts.missing,
        extra: if stopped { 0 } else { counts.extra },
        duplicated: counts.duplicated,
        different: counts.different,
        kept: table.keeps_deleted_rows.then_some(counts.kept),
        never_held: stopped.then_some(counts.extra),
        examples: table
            .examples
            .iter()
            .map(|example| wrong_row(example, stopped))
            .collect(),
        schema_differences: Vec::new(),
        losses: table.losses.iter().map(loss).collect(),
    }
}

fn list_column_definitions(table: &TableReport, rename: &dyn Fn(&str) -> String) -> Vec<ColumnDefinition> {
    let definitions = table.column_definitions.iter().map(|definition| ColumnDefinition {
        column: definition.column.clone(),
        source: rename(&definition.source.to_string()),
        expression: rename(&definition.expression),
        target_type: definition.target_type.clone(),
    });
    definitions.collect()
}

fn wrong_row(example: &Example, stopped: bool) -> WrongRow {
    let kind = match example.kind {
        Mismatch::Missing => WrongKind::Missing,
        Mismatch::Extra if stopped => WrongKind::NeverHeld,
        Mismatch::Extra => WrongKind::Extra,
        Mismatch::Duplicated => WrongKind::Duplicated,
        Mismatch::Different => WrongKind::Different,
    };
    let columns = example
        .columns
        .iter()
        .map(|values| value_pair(values, example.kind))
        .collect();
    WrongRow {
        kind,
        key: example.key_text(),
        columns,
        loads: Vec::new(),
        kafka: None,
    }
}

fn value_pair(values: &ColumnValues, kind: Mismatch) -> ValuePair {
    let show = |value: &Option<String>, has_row: bool| {
        if has_row {
            quoted(value.as_deref())
        } else {
            "no row".into()
        }
    };
    ValuePair {
        column: values.column.clone(),
        source: show(&values.source, matches!(kind, Mismatch::Missing | Mismatch::Different)),
        target: show(&values.target, kind != Mismatch::Missing),
    }
}

fn loss(lost: &LossReport) -> Loss {
    let values = lost.example.as_ref().and_then(|example| example.columns.first());
    let whole_column = || ValuePair {
        column: lost.column.clone(),
        ..ValuePair::default()
    };
    Loss {
        name: lost.loss.to_string(),
        values: lost.values,
        key: lost.example.as_ref().map(Example::key_text).unwrap_or_default(),
        example: values.map_or_else(whole_column, |values| value_pair(values, Mismatch::Different)),
    }
}
