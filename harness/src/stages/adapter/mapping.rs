//! Turns what a user's file says about its tables into the routes of a pipeline file.

use cdcbench_checker::{Plan, TableName};
use cdcbench_pipeline_config::parse_document;
use serde_json::json;

use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::Binding;
use crate::stages::pipeline_file::Overlay;

const MAX_NAMED_TABLES: usize = 10;

/// The scenario's `pipeline` block takes precedence over each.
pub enum FileMapping {
    /// The default configuration copies every table under its own name.
    NoFile,
    Declared(Vec<DeclaredRoute>),
    /// The file has a pipeline file's own options and routes.
    Overlay(Box<Overlay>),
    /// `reason` names the file and says what it leaves open.
    Undeclared {
        reason: String,
    },
}

/// Its names are the file's, without the run's prefix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredRoute {
    /// A regular expression for the whole name of a database, or of a PostgreSQL schema.
    pub schema_pattern: String,
    pub table_pattern: String,
    pub target: TableName,
}

/// What the user's file does to the rows of `route`'s source tables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredTransform {
    pub route: DeclaredRoute,
    /// The keys and values of a pipeline file's transform rule, without `source-table`.
    pub rule: Vec<(&'static str, String)>,
}

impl DeclaredRoute {
    pub fn from_table(source: &TableName, target: TableName) -> Self {
        let escape = |name: &str| regex::escape(name).replace(r"\-", "-");
        Self {
            schema_pattern: escape(&source.schema),
            table_pattern: escape(&source.name),
            target,
        }
    }

    fn format_pattern(&self) -> String {
        let schema = convert_pattern(&self.schema_pattern);
        format!("{schema}.{}", convert_pattern(&self.table_pattern))
    }
}

/// A pipeline file separates names with `.`, and writes any character as `\.`, which also covers a literal dot.
fn convert_pattern(regular_expression: &str) -> String {
    let unanchored = regular_expression.trim_start_matches('^').trim_end_matches('$');
    let pattern = unanchored.replace(r"\.", ".").replace('.', r"\.");
    if pattern.contains('|') {
        format!("({pattern})")
    } else {
        pattern
    }
}

pub(super) fn build_overlay(
    routes: &[DeclaredRoute],
    transforms: &[DeclaredTransform],
    source: Engine,
) -> Result<Overlay, BadInput> {
    // The run replaces the name of PostgreSQL's database.
    let database = if source.has_nested_schemas() { "bench." } else { "" };
    let format_selector = |route: &DeclaredRoute| format!("{database}{}", route.format_pattern());
    let format_route = |route: &DeclaredRoute| {
        let TableName { schema, name } = &route.target;
        json!({"source-table": route.format_pattern(), "sink-table": format!("{schema}.{name}")})
    };
    let format_transform = |transform: &DeclaredTransform| {
        let mut rule = json!({"source-table": transform.route.format_pattern()});
        for (key, value) in &transform.rule {
            rule[*key] = json!(value);
        }
        rule
    };
    let mut block = json!({
        "source": {"tables": Vec::from_iter(routes.iter().map(format_selector)).join(",")},
        "route": Vec::from_iter(routes.iter().map(format_route)),
    });
    if !transforms.is_empty() {
        block["transform"] = transforms.iter().map(format_transform).collect();
    }
    let overlay = parse_document(&block.to_string()).and_then(|tree| Overlay::read_partial(&tree));
    overlay.map_err(|error| BadInput::from_parse_error(error, "the file's tables"))
}

/// A note that names the run's source tables which the user's file leaves out, if there are any.
pub(super) fn describe_unmapped_tables(plan: &Plan, binding: &Binding) -> Option<String> {
    let tables = binding.source.tables.iter();
    let unmapped_tables = tables.filter(|table| plan.list_mappings(table).is_empty());
    let mut names = Vec::from_iter(unmapped_tables.map(|table| binding.namespace.plain(&table.to_string())));
    if names.len() > MAX_NAMED_TABLES {
        let other_count = names.len() - MAX_NAMED_TABLES;
        names.truncate(MAX_NAMED_TABLES);
        names.push(format!("and {other_count} more"));
    }
    let list = names.join(", ");
    (!names.is_empty()).then(|| format!("The file does not copy these tables, so they were not checked: {list}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_regular_expression_gets_the_pipeline_files_dots() {
        assert_eq!(convert_pattern("^orders_.*$"), r"orders_\.*");
        assert_eq!(convert_pattern(r"a|b\d+"), r"(a|b\d+)");
    }
}
