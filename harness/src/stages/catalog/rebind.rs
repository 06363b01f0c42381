//! A user's statements, with the run's source and names.

use cdcbench_reports::history::{Override, OverrideKind};

use super::file::{CatalogFile, CatalogStatement};
use super::pass::BoundInsert;
use crate::engine::Engine;
use crate::input::BadInput;
use crate::stages::adapter::{BindRequest, format_name};
use crate::stages::doris_setting::select_portable;
use crate::stages::doris_sql::SqlProperties;
use crate::stages::jdbc_source::{CONNECTION_KEYS, InsertSelect, find_source_table, rebind_connection};
use crate::stages::overrides::build_override;
use crate::stages::pass_script::{BoundScript, BoundStep};

/// Besides those that start with `connection_pool_`, the properties that name no server, file or database.
const PORTABLE_KEYS: [&str; 7] = [
    "enable.mapping.timestamp_tz",
    "enable.mapping.varbinary",
    "lower_case_meta_names",
    "metadata_refresh_interval_sec",
    "test_connection",
    "type",
    "use_meta_cache",
];

/// Returns the catalog's properties, and the statements of a pass.
pub(super) fn rebind_file(
    file: &CatalogFile,
    request: &BindRequest,
) -> Result<(SqlProperties, BoundScript<BoundInsert>), BadInput> {
    let catalog = Engine::Mysql.quote(&request.binding.namespace.format_catalog_name());
    let mut script = file.script.rebind(request, |step_index, statement, overrides| {
        Ok(match statement {
            CatalogStatement::Create { .. } | CatalogStatement::Drop => None,
            CatalogStatement::Refresh => Some(BoundStep::Statement(format!("REFRESH CATALOG {catalog}"))),
            CatalogStatement::Insert(insert) => {
                let final_table = file.script.find_final_table(step_index, &insert.target);
                insert.check_columns(request, &final_table)?;
                let (source, source_range) = file.read_source(insert)?;
                let source = find_source_table(request, &source, &final_table)?;
                let target = request.rebind_target_name(&insert.target);
                let mut replacements = vec![
                    (insert.target_range.clone(), format_name(&target)),
                    (source_range, format!("{catalog}.{}", format_name(&source))),
                ];
                let is_defined = |table| file.script.find_definition(table).is_some();
                if !is_defined(&insert.target)
                    && !is_defined(&final_table)
                    && let Some(table) = request.find_table(&request.rebind_target_name(&final_table))
                {
                    replacements.extend(insert.bind_columns(table)?);
                }
                replacements.extend(insert.label_range.clone().map(|range| (range, String::new())));
                replacements.push((0..insert.start_index, String::new()));
                overrides.extend(describe_label(insert));
                overrides.extend(describe_job(insert));
                let statement = insert.statement.sql.replace_ranges(replacements).trim().to_owned();
                Some(BoundStep::Load(BoundInsert { source, statement }))
            }
        })
    })?;

    let overrides = &mut script.overrides;
    let is_portable = |key: &str| PORTABLE_KEYS.contains(&key) || key.starts_with("connection_pool_");
    let mut properties = rebind_connection(request.binding, &file.properties, overrides)?;
    properties.extend(select_portable(
        &file.properties,
        is_portable,
        &CONNECTION_KEYS,
        overrides,
    ));
    Ok((properties, script))
}

fn describe_label(insert: &InsertSelect) -> Option<Override> {
    let clause = insert.statement.sql.get_text(insert.label_range.clone()?);
    let reason = "each pass needs a new label";
    Some(build_override(clause, [None, None], OverrideKind::Behavior, reason))
}

fn describe_job(insert: &InsertSelect) -> Option<Override> {
    let key = format!("CREATE JOB on line {}", insert.statement.sql.line);
    let reason = "the run schedules its INSERT by `catalog.interval`";
    (insert.start_index > 0).then(|| build_override(&key, [None, None], OverrideKind::Behavior, reason))
}
