//! Finds source tables whose rows would overwrite each other in the Doris table that merges them.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use cdcbench_checker::TableName;
use cdcbench_replicator::config::{Pipeline, Transform};
use cdcbench_replicator::model::{Cell, TableSchema};
use cdcbench_replicator::transform::{self, Event, Mapping, Scratch};

use super::{Finding, Tool, source};
use crate::engine::{Row, Session};
use crate::introspect::overlap::{Comparison, KeySource, compare_keys};
use crate::introspect::{self, Column, TableDefinition};

/// A finding names at most this many tables.
const MAX_NAMED_TABLES: usize = 5;

pub async fn check(pipeline: &Pipeline, tool: Tool) -> Result<Vec<Finding>> {
    let has_shard_column = tool == Tool::Reference && !pipeline.sink.shards_are_disjoint;
    if has_shard_column {
        return Ok(Vec::new());
    }
    let mut session = source::connect(pipeline).await?;
    let merges = list_merges(&mut session, pipeline).await?;
    let has_transform = |table: &TableName| pipeline.transform_for(&table.schema, &table.name).is_some();
    let mut schemas = Vec::new();
    if merges.values().flatten().any(has_transform) {
        schemas = source::read_inspection(pipeline).await?.tables;
    }

    let mut findings = Vec::new();
    for (target, names) in merges {
        let outcome = async {
            let tables = introspect::read_definitions(&mut session, &names).await?;
            // The preflight reports a table with no key.
            let keyed_tables = tables.iter().filter(|table| !table.find_row_key().is_empty());
            let sources = keyed_tables.map(|table| build_key_source(pipeline, table, &schemas));
            let sources = sources.collect::<Result<Vec<_>>>()?;
            let comparison = compare_keys(&mut session, &sources).await?;
            Ok(describe_comparison(&target, &sources, &comparison, tool))
        };
        findings.extend(Finding::or_unchecked(
            &format!("the keys of the tables that feed {target}"),
            outcome.await,
        ));
    }
    Ok(findings)
}

/// The source tables of each target that has more than one.
async fn list_merges(session: &mut Session, pipeline: &Pipeline) -> Result<BTreeMap<String, Vec<TableName>>> {
    let entries = introspect::list_tables(session).await?;
    let is_selected = |table: &TableName| pipeline.source.tables.matches(&table.schema, &table.name);
    let mut merges = BTreeMap::<_, Vec<_>>::new();
    for table in introspect::select_tables(&entries, &is_selected) {
        for target in pipeline.routes.targets(&table.schema, &table.name) {
            merges
                .entry(format!("{}.{}", target.database, target.table))
                .or_default()
                .push(table.clone());
        }
    }
    merges.retain(|_, tables| tables.len() > 1);
    Ok(merges)
}

/// Maps the rows of `table` to their keys in Doris.
fn build_key_source<'a>(
    pipeline: &Pipeline,
    table: &'a TableDefinition,
    schemas: &[Arc<TableSchema>],
) -> Result<KeySource<'a>> {
    let key_columns = table.find_row_key();
    let Some(rule) = pipeline.transform_for(&table.name.schema, &table.name.name) else {
        let map_key = move |row: &Row| {
            let parts = key_columns
                .iter()
                .enumerate()
                .map(|(index, column)| (&column.name, row.text(index).to_owned()));
            Ok(Some(order_by_name(parts)))
        };
        return Ok(KeySource {
            table,
            index_columns: table.find_row_key(),
            extra_columns: Vec::new(),
            map_key: Box::new(map_key),
        });
    };

    let is_table = |schema: &&Arc<TableSchema>| {
        schema.name.get_namespace() == table.name.schema && schema.name.table == table.name.name
    };
    let missing = || format!("the transform of {} cannot be evaluated", table.name);
    let schema = schemas.iter().find(is_table).with_context(missing)?;
    let mapping = transform::mapping(pipeline, schema)?.with_context(missing)?;
    let extra_columns: Vec<_> = table
        .columns
        .iter()
        .filter(|column| is_input(&mapping, rule, column))
        .collect();
    let read_columns: Vec<_> = key_columns.into_iter().chain(extra_columns.iter().copied()).collect();
    let map_key = move |row: &Row| {
        transform_key(&mapping, &read_columns, row).with_context(|| format!("the transform of {}", table.name))
    };
    Ok(KeySource {
        table,
        index_columns: table.find_row_key(),
        extra_columns,
        map_key: Box::new(map_key),
    })
}

/// Whether the filter or the key in Doris may depend on `column`, where the source's key does not decide them.
fn is_input(mapping: &Mapping, rule: &Transform, column: &Column) -> bool {
    let Some(source_column) = mapping.source.columns.iter().find(|other| other.name == column.name) else {
        return false;
    };
    let mut key_texts = rule
        .primary_keys
        .iter()
        .chain(rule.projection.iter().map(|sql| &sql.text));
    let is_mentioned = key_texts.any(|text| text.to_lowercase().contains(&column.name.to_lowercase()));
    mapping.filters_on(&[source_column.id]) || (mapping.key_moves && is_mentioned)
}

/// The key in Doris for a `row` of `read_columns`. `None` if the filter keeps the row out.
fn transform_key(mapping: &Mapping, read_columns: &[&Column], row: &Row) -> Result<Option<Vec<String>>> {
    let find_cell = |name: &str| match read_columns.iter().position(|column| column.name == name) {
        Some(index) => convert_to_cell(read_columns[index], row.values[index].as_deref()),
        None => Cell::Absent,
    };
    let cells: Vec<_> = mapping
        .source
        .columns
        .iter()
        .map(|column| find_cell(&column.name))
        .collect();
    let mut scratch = Scratch::default();
    match mapping.admits(&cells, Event::READ, &mut scratch) {
        Ok(Some(true)) => {}
        Ok(Some(false)) => return Ok(None),
        Ok(None) | Err(_) => bail!("its filter cannot be evaluated for a row"),
    }
    let (outputs, _) = mapping.project(&cells, Event::READ, &mut scratch);
    let mut parts = Vec::new();
    for &index in &mapping.schema.key {
        let name = &mapping.schema.columns[index].name;
        let Cell::Value(value) = outputs[index] else {
            bail!("its key column {name} cannot be computed for a row")
        };
        parts.push((name, String::from_utf8_lossy(value).into_owned()));
    }
    Ok(Some(order_by_name(parts.into_iter())))
}

/// PostgreSQL prints two types in another form than a transform reads.
fn convert_to_cell<'a>(column: &Column, text: Option<&'a str>) -> Cell<'a> {
    let text = match (column.base_type.as_str(), text) {
        (_, None) => return Cell::Null,
        ("bool", Some("t")) => "1",
        ("bool", Some(_)) => "0",
        ("timestamptz", Some(text)) => text.trim_end_matches("+00"),
        (_, Some(text)) => text,
    };
    Cell::Value(text.as_bytes())
}

/// Merged tables may list their key columns in different orders, and Doris ignores the case of names.
fn order_by_name<'a>(parts: impl Iterator<Item = (&'a String, String)>) -> Vec<String> {
    parts
        .map(|(name, value)| (name.to_lowercase(), value))
        .collect::<BTreeMap<_, _>>()
        .into_values()
        .collect()
}

fn describe_comparison(target: &str, sources: &[KeySource<'_>], comparison: &Comparison, tool: Tool) -> Vec<Finding> {
    let remediation = match tool {
        Tool::Reference => "remove `sink.shards-are-disjoint`, so that its key gets a shard column",
        Tool::FlinkCdc => {
            "add a transform that projects `__schema_name__` and `__table_name__`, and name both in its `primary-keys`"
        }
    };
    let mut findings = Vec::new();
    for set in comparison.sets.iter().filter(|set| set.len() > 1) {
        let named = set
            .iter()
            .take(MAX_NAMED_TABLES)
            .map(|&index| sources[index].table.name.to_string());
        let mut names = named.collect::<Vec<_>>().join(", ");
        if set.len() > MAX_NAMED_TABLES {
            names += &format!(" and {} more", set.len() - MAX_NAMED_TABLES);
        }
        findings.push(Finding::problem(format!(
            "the keys of {names} overlap, so their rows overwrite each other in {target}; {remediation}"
        )));
    }
    if findings.is_empty() && !comparison.is_exhaustive {
        findings.push(Finding::note(format!(
            "the tables that feed {target} are too large to compare every key; their lowest and highest keys do not \
             repeat"
        )));
    }
    findings
}
