//! What the tools share whose configuration is Doris's own SQL.

mod script;
mod table;
mod table_mistakes;

use cdcbench_pipeline_config::secret::redact_setting;
use indexmap::IndexMap;
pub(super) use script::{DorisScript, ScriptStatement, read_statements};
pub(super) use table::{TableDefinition, TableModel, rebind_table_properties};

use super::adapter::format_text;
use crate::engine::{Address, Doris, Frontend, Session, SqlError};
use crate::model::DorisLink;

/// In the order of the statement.
pub(super) type SqlProperties = IndexMap<String, String>;

/// `('key' = 'value', ...)`, with one property on each line.
pub(super) fn format_properties(properties: &SqlProperties) -> String {
    let format_property = |(key, value): (&String, &String)| format!("  {} = {}", format_text(key), format_text(value));
    let lines = Vec::from_iter(properties.iter().map(format_property));
    format!("(\n{}\n)", lines.join(",\n"))
}

pub(super) fn mask_secrets(properties: &SqlProperties) -> SqlProperties {
    let mask_value = |(key, value): (&String, &String)| (key.clone(), redact_setting(key, value));
    properties.iter().map(mask_value).collect()
}

/// The text of a file that holds `statements`.
pub(super) fn format_script(statements: &[String]) -> String {
    Vec::from_iter(
        statements
            .iter()
            .map(|statement| format!("{};\n", statement.trim_end())),
    )
    .join("\n")
}

/// A session of the pipeline's account, on the first FE that answers.
pub(super) async fn connect_to_doris(link: &DorisLink) -> Result<Session, SqlError> {
    let build_frontend = |query: &Address| Frontend {
        query: query.clone(),
        http: link.frontends[0].clone(),
    };
    let doris = Doris {
        frontends: link.query_addresses.iter().map(build_frontend).collect(),
        backends: link.backends.clone(),
        account: link.account.clone(),
        tls: link.tls.clone(),
    };
    doris.connect().await
}
