//! What a user's script says about which rows land where.

use super::job_script::{quote_name, quote_text};
use super::script::{Script, TableCopy, Value};
use super::source_options::SourceKind;
use super::table::ColumnKind;
use crate::stages::adapter::{DeclaredRoute, DeclaredTransform};

#[derive(Clone, Default)]
pub(super) struct DeclaredMapping {
    pub routes: Vec<DeclaredRoute>,
    pub transforms: Vec<DeclaredTransform>,
}

/// The part of a source table's name that a metadata column holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NamePart {
    PostgresDatabase,
    /// A database, or a PostgreSQL schema.
    Schema,
    Table,
}

impl TableCopy<'_> {
    pub fn find_name_part(&self, value: Value) -> Option<NamePart> {
        let Value::Column(column) = value else { return None };
        let ColumnKind::Metadata { key } = &column.kind else {
            return None;
        };
        let is_postgres = self.source.get_source_kind() == Some(SourceKind::PostgresCdc);
        match key.trim_start_matches("value.").trim_start_matches("source.") {
            "database_name" if is_postgres => Some(NamePart::PostgresDatabase),
            "database_name" | "database" | "schema_name" | "schema" => Some(NamePart::Schema),
            "table_name" | "table" => Some(NamePart::Table),
            _ => None,
        }
    }
}

/// The error says what the script leaves open.
pub(super) fn read_mapping(script: &Script) -> Result<DeclaredMapping, String> {
    let mut mapping = DeclaredMapping::default();
    let mut known_transforms: Vec<(&str, Option<DeclaredTransform>)> = Vec::new();
    for insert in &script.inserts {
        let describe_problem = |problem: &str| format!("the INSERT in line {} {problem}", insert.line);
        let copies = script.find_copies(insert);
        for copy in copies.ok_or_else(|| describe_problem("has a join, a view or a subquery"))? {
            let route = read_route(&copy).map_err(describe_problem)?;
            let transform = read_transform(script, &copy, &route).map_err(describe_problem)?;
            // A pipeline file has one transform for each source table.
            match known_transforms.iter().find(|(name, _)| *name == copy.source.name) {
                Some((_, known))
                    if known.as_ref().map(|known| &known.rule) != transform.as_ref().map(|own| &own.rule) =>
                {
                    return Err(describe_problem(
                        "selects other columns than an earlier one from the same table",
                    ));
                }
                Some(_) => {}
                None => known_transforms.push((&copy.source.name, transform)),
            }
            mapping.routes.push(route);
        }
    }
    mapping.transforms = known_transforms
        .into_iter()
        .filter_map(|(_, transform)| transform)
        .collect();
    Ok(mapping)
}

fn read_route(copy: &TableCopy) -> Result<DeclaredRoute, &'static str> {
    if copy.has_clauses {
        return Err("filters or groups its rows");
    }
    let pattern = copy.source.find_table_pattern();
    let pattern = pattern.ok_or("reads a table whose options do not name the source's tables")?;
    Ok(DeclaredRoute {
        schema_pattern: pattern.schema,
        table_pattern: pattern.table,
        target: copy.sink.find_target().ok_or("writes no Doris table")?,
    })
}

/// A script that copies every column that it declares is taken to mean every column of the source.
fn read_transform(
    script: &Script,
    copy: &TableCopy,
    route: &DeclaredRoute,
) -> Result<Option<DeclaredTransform>, &'static str> {
    let key = script.find_key(copy.sink);
    let mut unchanged_columns = Vec::new();
    let mut other_items = Vec::new();
    let mut has_origin_in_key = false;
    for (name, value) in copy.list_assignments() {
        let name_part = copy.find_name_part(value);
        has_origin_in_key |= name_part.is_some() && key.iter().any(|key_name| key_name == name);
        let expression = match (value, name_part) {
            (_, Some(NamePart::PostgresDatabase)) => "__namespace_name__".to_owned(),
            (_, Some(NamePart::Schema)) => "__schema_name__".to_owned(),
            (_, Some(NamePart::Table)) => "__table_name__".to_owned(),
            (Value::Literal(text), _) => quote_text(text),
            (Value::Column(column), _) if column.kind == ColumnKind::Physical && column.name == name => {
                unchanged_columns.push(quote_name(name));
                continue;
            }
            (Value::Column(column), _) if column.kind == ColumnKind::Physical => quote_name(&column.name),
            // Such as the time of a change, which the source does not keep.
            (Value::Column(column), _) if column.kind != ColumnKind::Computed => continue,
            _ => return Err("computes a column"),
        };
        other_items.push(format!("{expression} AS {}", quote_name(name)));
    }
    if unchanged_columns.len() == copy.source.list_physical_columns().count() {
        if other_items.is_empty() {
            return Ok(None);
        }
        unchanged_columns = vec![r"\*".to_owned()];
    }
    let mut rule = vec![("projection", [unchanged_columns, other_items].concat().join(", "))];
    rule.extend(has_origin_in_key.then(|| ("primary-keys", key.join(", "))));
    Ok(Some(DeclaredTransform {
        route: route.clone(),
        rule,
    }))
}
