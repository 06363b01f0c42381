//! Removes what identifies a cluster from its answers, since the file is meant for a public bug report.

use std::sync::LazyLock;

use anyhow::Result;
use cdcbench_pipeline_config::secret;
use regex::Regex;

use crate::engine::{Doris, SqlError};

const MASK: &str = "[redacted]";
const MAX_MESSAGE_CHARS: usize = 400;
/// What follows lists each BE with its tags and disks.
const BACKEND_LIST_START: &str = "Backends details";

/// IPv4 addresses, URLs, and accounts as `'user'@'host'`.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b\d{1,3}(\.\d{1,3}){3}\b|https?://\S+|'[^']*'@'[^']*'").expect("a valid regular expression")
});
/// The table properties in which a cluster names its own storage.
static STORAGE_PROPERTY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"("storage_(vault_id|vault_name|policy)" = ")[^"]*"#).expect("a valid regular expression")
});

pub struct Redactor {
    /// Matches the account, the hosts, the compute groups and the storage vaults as whole words.
    private_names: Regex,
}

impl Redactor {
    pub async fn fetch(doris: &Doris) -> Result<Self> {
        let mut names = vec![doris.account.user.clone()];
        names.extend(
            doris
                .frontends
                .iter()
                .flat_map(|node| [node.query.host.clone(), node.http.host.clone()]),
        );
        names.extend(doris.backends.iter().map(|address| address.host.clone()));
        let mut session = doris.connect().await?;
        for sql in [
            "SHOW FRONTENDS",
            "SHOW BACKENDS",
            "SHOW COMPUTE GROUPS",
            "SHOW STORAGE VAULT",
        ] {
            let rows = match session.query(sql).await {
                // Only a cluster with separated storage has the last two.
                Err(SqlError::Refused { .. }) => continue,
                rows => rows?,
            };
            names.extend(rows.iter().map(|row| row.get("Host").unwrap_or(row.text(0)).to_owned()));
        }
        Self::new(names)
    }

    fn new(mut names: Vec<String>) -> Result<Self> {
        names.retain(|name| !name.is_empty());
        // A name that starts with another must match first.
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        let alternatives = Vec::from_iter(names.iter().map(|name| regex::escape(name)));
        let pattern = format!(r"\b{{start-half}}({})\b{{end-half}}", alternatives.join("|"));
        Ok(Self {
            private_names: Regex::new(&pattern)?,
        })
    }

    pub fn redact_message(&self, message: &str) -> String {
        let message = message.split(BACKEND_LIST_START).next().unwrap_or_default();
        let message = secret::redact(message);
        let message = ADDRESS.replace_all(&message, MASK);
        let message = self.private_names.replace_all(&message, MASK);
        message.trim().chars().take(MAX_MESSAGE_CHARS).collect()
    }
}

pub fn redact_cell(cell: &str) -> String {
    STORAGE_PROPERTY.replace_all(cell, format!("${{1}}{MASK}")).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_keeps_no_host_or_account() {
        let redactor = Redactor::new(["be", "be.example.com", "etl", "::1"].map(String::from).into()).unwrap();
        let message = "(be.example.com) 'ops'@'%' at 10.1.2.3:9060 or [::1] as etl: bad number. Backends details: tag";
        let expected = "([redacted]) [redacted] at [redacted]:9060 or [[redacted]] as [redacted]: bad number.";
        assert_eq!(redactor.redact_message(message), expected);
    }

    #[test]
    fn a_table_definition_keeps_no_storage_name() {
        assert_eq!(
            redact_cell(r#""storage_vault_name" = "finance","#),
            r#""storage_vault_name" = "[redacted]","#
        );
    }
}
