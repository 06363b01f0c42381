//! A user's loads, with the run's bucket and names, and with an export that writes the files that each one expects.

use cdcbench_reports::history::{Override, OverrideKind};

use super::SETTINGS;
use super::export::Export;
use super::file::{FileGroup, LoadScript, LoadStatement};
use super::file_syntax::FileSyntax;
use super::load::{BoundFileGroup, BoundLoad};
use crate::input::BadInput;
use crate::stages::adapter::BindRequest;
use crate::stages::doris_setting::{DorisSetting, select_portable};
use crate::stages::doris_sql::format_properties;
use crate::stages::overrides::{BINDING_REASON, build_override};
use crate::stages::pass_script::{BoundScript, BoundStep};
use crate::stages::schedule::TableCopy;

/// With `cluster`, which names the user's own, these are all the properties that Doris accepts for a job.
pub(super) const JOB_KEYS: [&str; 14] = [
    "exec_mem_limit",
    "load_parallelism",
    "load_to_single_tablet",
    "max_filter_ratio",
    "partial_columns",
    "partial_update_new_key_behavior",
    "priority",
    "send_batch_parallelism",
    "skip_lines",
    "strict_mode",
    "timeout",
    "timezone",
    "trim_double_quotes",
    "use_new_load_scan_node",
];
const FORMAT_KEYS: [&str; 10] = [
    "empty_field_as_null",
    "enclose",
    "escape",
    "fuzzy_parse",
    "jsonpaths",
    "num_as_string",
    "read_json_by_line",
    "skip_lines",
    "strip_outer_array",
    "trim_double_quotes",
];

/// Fails if a run cannot rebind the script, or export the files that it expects.
pub(super) fn check_runnable(script: LoadScript) -> Result<LoadScript, BadInput> {
    script.check_statements()?;
    if script.list_loads().is_empty() {
        return Err(BadInput::new("the file has no LOAD LABEL"));
    }
    for (_, load) in script.list_loads() {
        for group in &load.file_groups {
            read_syntax(load, group)?;
        }
    }
    Ok(script)
}

fn read_syntax(load: &LoadStatement, group: &FileGroup) -> Result<FileSyntax, BadInput> {
    let syntax = if load.has_clause(group, &["COMPRESS_TYPE"]) {
        Err("compressed files".to_owned())
    } else if load.has_clause(group, &["FROM", "PATH"]) {
        Err("columns into a file's path".to_owned())
    } else {
        FileSyntax::from_group(group)
    };
    syntax.map_err(|feature| {
        let problem = format!("the run's export writes plain CSV and JSON, and cannot write {feature}");
        load.statement.describe_problem(&problem)
    })
}

/// `copies` has the source's queries for each of the request's tables.
pub(super) fn rebind_script(
    script: &LoadScript,
    request: &BindRequest,
    copies: &[TableCopy],
) -> Result<BoundScript<BoundLoad>, BadInput> {
    script.rebind(request, |step_index, load, overrides| {
        let binder = LoadBinder {
            script,
            request,
            copies,
            step_index,
            load,
        };
        Ok(Some(BoundStep::Load(binder.rebind_load(overrides)?)))
    })
}

struct LoadBinder<'a> {
    script: &'a LoadScript,
    request: &'a BindRequest<'a>,
    copies: &'a [TableCopy],
    step_index: usize,
    load: &'a LoadStatement,
}

impl LoadBinder<'_> {
    fn rebind_load(&self, overrides: &mut Vec<Override>) -> Result<BoundLoad, BadInput> {
        let load = self.load;
        let mut replaced = vec![("LABEL", Some(load.label.clone()))];
        replaced.extend(
            load.file_groups
                .iter()
                .map(|group| ("DATA INFILE", Some(group.paths.join(", ")))),
        );
        // No value is recorded, since a key such as `kerberos_keytab_content` is not recognized as a secret's.
        replaced.extend(load.storage_properties.keys().map(|key| (key.as_str(), None)));
        for (key, value) in replaced {
            let entry = build_override(key, [value, None], OverrideKind::Binding, BINDING_REASON);
            if !overrides.iter().any(|other| other.key == entry.key) {
                overrides.push(entry);
            }
        }

        let mut properties = select_portable(&load.properties, |key| JOB_KEYS.contains(&key), &[], overrides);
        overrides.extend(DorisSetting::apply_requested(
            SETTINGS,
            self.request.requested,
            &mut properties,
        ));
        let file_groups = load.file_groups.iter().map(|group| self.rebind_group(group, overrides));
        Ok(BoundLoad {
            database: format!("{}{}", self.request.binding.namespace.prefix, load.database),
            file_groups: file_groups.collect::<Result<_, _>>()?,
            properties,
        })
    }

    fn rebind_group(&self, group: &FileGroup, overrides: &mut Vec<Override>) -> Result<BoundFileGroup, BadInput> {
        let sql = &self.load.statement.sql;
        let before_clauses = (0..group.clause_range.start, String::new());
        let after_clauses = (group.clause_range.end..sql.tokens.len(), String::new());
        let mut clauses = sql
            .replace_ranges(vec![before_clauses, after_clauses])
            .trim()
            .to_owned();
        let properties = select_portable(&group.properties, |key| FORMAT_KEYS.contains(&key), &[], overrides);
        if !properties.is_empty() {
            clauses += &format!(" PROPERTIES {}", format_properties(&properties));
        }
        Ok(BoundFileGroup {
            merge_type: group.merge_type,
            table: group.table.clone(),
            clauses,
            export: self.build_export(group)?,
        })
    }

    fn build_export(&self, group: &FileGroup) -> Result<Export, BadInput> {
        let statement = &self.load.statement;
        let syntax = read_syntax(self.load, group)?;
        if self.request.is_preview() {
            return Ok(Export::for_preview(syntax));
        }
        let table = self.load.get_table_name(group);
        let final_table = self.script.find_final_table(self.step_index, &table);
        let run_name = self.request.rebind_target_name(&final_table);
        let copy = self
            .copies
            .iter()
            .find(|copy| copy.table.name == run_name)
            .ok_or_else(|| {
                statement.describe_problem(&format!(
                    "this load fills `{final_table}`, and the scenario's `route` sends no source table there"
                ))
            })?;

        let definition = [&table, &final_table]
            .into_iter()
            .find_map(|name| self.script.find_definition(name));
        let is_csv = matches!(syntax, FileSyntax::Csv(_));
        // JSON is read by name, so it has every column under the source's own.
        let field_names = match definition {
            _ if is_csv && !group.field_names.is_empty() => group.field_names.clone(),
            Some(definition) if is_csv => definition.columns.iter().map(|column| column.name.clone()).collect(),
            _ => copy
                .table
                .columns
                .iter()
                .map(|column| column.source.name.clone())
                .collect(),
        };
        Export::new(copy, field_names, syntax).map_err(|name| {
            statement.describe_problem(&format!(
                "the field `{name}` is no column of the source table, so the export has no value for it; name each \
                 field of a CSV file for the source's column"
            ))
        })
    }
}
