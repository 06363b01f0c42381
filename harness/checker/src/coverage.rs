//! Finds what a comparison would pass over in silence: patterns that match nothing, and target tables and columns that
//! nothing feeds. MariaDB and MySQL hide what an account may not read, so either can be a table with wrong rows.

use crate::catalog_snapshot::{CatalogSnapshot, Source};
use crate::escape::abbreviate;
use crate::job::Alignment;
use crate::unfed::{format_object_name, report_unfed};
use crate::{GapKind, NotCompared, Options, Report, SchemaChange, SchemaDifference};

/// Reports the `tables` entries, routes and transforms that match no table on any server that their plan reads.
pub(crate) fn check_patterns(
    sources: &[Source<'_>],
    catalogs: &CatalogSnapshot,
    options: &Options,
    report: &mut Report,
) {
    let source_catalogs: Vec<_> = sources.iter().zip(&catalogs.source_tables).collect();
    for group in source_catalogs.chunk_by(|(left, _), (right, _)| std::ptr::eq(left.plan, right.plan)) {
        let (source, _) = group[0];
        let tables: Vec<_> = group.iter().flat_map(|(_, tables)| tables.iter().cloned()).collect();
        let unmatched_entries = source.plan.find_unmatched_entries(&tables);
        if options.requires_coverage {
            for entry in &unmatched_entries {
                let what = format!("`{}` in `tables`", abbreviate(entry));
                let why = format!("it matches no table that the account sees at {}", source.endpoint);
                report
                    .not_compared
                    .push(NotCompared::new(GapKind::NoMatch, what, why).with_allow_name(entry));
            }
            if unmatched_entries.is_empty() && !source.plan.selects_any(&tables) {
                let why = "this account sees no table to compare";
                report
                    .not_compared
                    .push(NotCompared::new(GapKind::NoMatch, source.endpoint, why));
            }
        }
        report.unmatched_entries.extend(unmatched_entries);
        report.unused_rules.extend(source.plan.find_unused_rules(&tables));
    }
}

pub(crate) fn check_target_tables(
    sources: &[Source<'_>],
    catalogs: &CatalogSnapshot,
    options: &Options,
    report: &mut Report,
) {
    for name in catalogs
        .targets
        .keys()
        .filter(|name| !catalogs.queries.contains_key(name))
    {
        let mut source_catalogs = sources.iter().zip(&catalogs.source_tables);
        let could_be_fed = source_catalogs.any(|(source, tables)| source.plan.could_feed(name, tables));
        if could_be_fed || options.mirrors {
            report_unfed(name, None, could_be_fed, options, report);
        }
    }
}

/// Reports source tables with columns that the account may not read, if the target has no column to name them by.
pub(crate) async fn check_source_columns(catalogs: &mut CatalogSnapshot, report: &mut Report) {
    for (target, queries) in &catalogs.queries {
        let queries = queries.as_deref().unwrap_or_default();
        let Some(target_table) = catalogs.targets.get(target) else {
            continue;
        };
        if Alignment::new(queries, target_table)
            .list_unfed_columns()
            .next()
            .is_some()
        {
            continue;
        }
        for query in queries.iter().filter(|query| query.has_wildcard) {
            match catalogs.servers.sources[query.server]
                .denies_select(&query.table, None)
                .await
            {
                Ok(false) => {}
                Ok(true) => {
                    let why = format!("{} has columns that this account may not read", query.table);
                    report
                        .not_compared
                        .push(NotCompared::about_object(GapKind::Hidden, format!("{target}.*"), why));
                }
                Err(error) => report
                    .not_compared
                    .push(NotCompared::new(GapKind::Unread, &query.table, error)),
            }
        }
    }
}

/// Turns each missing table or column that the target only hides from the account into a gap.
pub(crate) async fn check_target_access(catalogs: &mut CatalogSnapshot, report: &mut Report) {
    for difference in std::mem::take(&mut report.schema) {
        let SchemaDifference {
            kind, table, column, ..
        } = &difference;
        let is_missing = matches!(kind, SchemaChange::MissingTable | SchemaChange::MissingColumn);
        if is_missing && let Ok(true) = catalogs.servers.target.denies_select(table, column.as_deref()).await {
            let name = format_object_name(table, column.as_deref());
            let why = "the target's account may not read it, if it exists";
            report
                .not_compared
                .push(NotCompared::about_object(GapKind::Hidden, name, why));
        } else {
            report.schema.push(difference);
        }
    }
}
