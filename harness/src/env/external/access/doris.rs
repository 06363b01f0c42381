//! The grants of a Doris account.

use anyhow::{Context, Result};

use crate::engine::{DORIS_WRITE_PRIVILEGES, Doris};
use crate::env::OwnAccounts;
use crate::input::BadInput;

/// A grant cannot name databases by a pattern, so an account that can create a run's databases is never confined.
pub(super) async fn choose_accounts(doris: &Doris, is_disposable: bool) -> Result<OwnAccounts> {
    let mut session = doris.connect().await?;
    let rows = session.query("SHOW GRANTS").await?;
    let row = rows.first().context("SHOW GRANTS returned no row")?;
    let global = split_privileges(row.get("GlobalPrivs").unwrap_or_default());
    let mut catalogs = row.get("CatalogPrivs").unwrap_or_default().split(';');
    let catalog = split_privileges(
        catalogs
            .find_map(|entry| entry.trim().strip_prefix("internal:"))
            .unwrap_or_default(),
    );
    let is_global = |privilege: &str| global.iter().any(|held| held == privilege || held == "ADMIN_PRIV");

    let mut missing = DORIS_WRITE_PRIVILEGES.to_vec();
    missing.retain(|privilege| !is_global(privilege) && !catalog.iter().any(|held| held == privilege));
    let can_create_accounts = is_global("GRANT_PRIV");
    if !can_create_accounts && !is_disposable {
        missing.push("GRANT_PRIV");
    }
    // Doris 2.1 lists its nodes only for an administrator or an operator.
    if session
        .query("SHOW BACKENDS")
        .await
        .is_err_and(|error| error.is_denial())
    {
        missing = vec!["ADMIN_PRIV"];
    }
    if !missing.is_empty() {
        return Err(BadInput(format!(
            "account `{}` lacks privileges that a run needs to create its databases and the accounts that are \
             confined to them; run GRANT {} ON *.*.* TO {};",
            doris.account.user,
            missing.join(", "),
            row.text(0)
        ))
        .into());
    }
    Ok(match (can_create_accounts, is_disposable) {
        (false, _) => OwnAccounts::None,
        (true, true) => OwnAccounts::Pipeline,
        (true, false) => OwnAccounts::All,
    })
}

/// `list` is as in `Node_priv,Admin_priv`.
fn split_privileges(list: &str) -> Vec<String> {
    list.split([',', ' ']).map(str::to_uppercase).collect()
}
