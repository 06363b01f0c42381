//! Decides, from the grants that each server reports, whether an environment file's accounts can confine a run.

mod doris;

use anyhow::{Context, Result};

use super::EnvironmentFile;
use crate::database::GrantReview;
use crate::engine::Server;
use crate::env::{AccountPolicy, OwnAccounts, Request};
use crate::input::BadInput;

impl GrantReview {
    fn choose_accounts(&self, user: &str, is_disposable: bool) -> Result<OwnAccounts, BadInput> {
        let can_create_accounts = self.missing_for_accounts.is_empty();
        let mut problems = Vec::new();
        if !self.missing.is_empty() {
            problems.push(format!(
                "account `{user}` lacks privileges that a run needs; run {}",
                join(&self.missing)
            ));
        }
        if !is_disposable && !self.public_excess.is_empty() {
            problems.push(format!(
                "every account can write outside a run's databases; run {}",
                join(&self.public_excess)
            ));
        }
        if !is_disposable && !can_create_accounts && !self.excess.is_empty() {
            problems.push(format!(
                "account `{user}` can act outside a run's databases, and cannot create accounts that cannot; either \
                 confine it with {} or let it create accounts with {}",
                join(&self.excess),
                join(&self.missing_for_accounts)
            ));
        }
        if !problems.is_empty() {
            return Err(BadInput(problems.join(" Also, ")));
        }
        Ok(if can_create_accounts && !is_disposable {
            OwnAccounts::All
        } else {
            OwnAccounts::None
        })
    }
}

fn join(statements: &[String]) -> String {
    format!("{};", statements.join("; "))
}

impl EnvironmentFile {
    /// Changes nothing on any server. A [`BadInput`] names the grants to add or remove.
    pub async fn choose_accounts(&self, request: &Request) -> Result<AccountPolicy> {
        let mut sources = Vec::new();
        for server in self.list_servers(request) {
            let chosen = self.choose_source_accounts(&server).await;
            sources.push(chosen.with_context(|| format!("cannot use {}", server.address))?);
        }
        let target = self.choose_target_accounts().await.context("cannot use the target")?;
        Ok(AccountPolicy {
            sources,
            target,
            is_disposable: self.disposable,
        })
    }

    pub async fn choose_source_accounts(&self, server: &Server) -> Result<OwnAccounts> {
        let review = server.engine.get_database().review_grants(server).await?;
        Ok(review.choose_accounts(&server.account.user, self.disposable)?)
    }

    pub async fn choose_target_accounts(&self) -> Result<OwnAccounts> {
        doris::choose_accounts(&self.doris(), self.disposable).await
    }
}
