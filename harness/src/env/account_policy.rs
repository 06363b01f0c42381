//! Which accounts a run creates for itself.

/// What acts through accounts of the run's own on one server. The rest uses the environment's account.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnAccounts {
    /// The environment's account is confined already, or the server is disposable.
    None,
    /// The pipeline, and in Doris `queries`. The scenario's other SQL may act on the whole server.
    Pipeline,
    /// The pipeline and all of the scenario's SQL.
    All,
}

#[derive(Clone, Debug)]
pub struct AccountPolicy {
    /// One for each source server.
    pub sources: Vec<OwnAccounts>,
    pub target: OwnAccounts,
    /// Nothing else depends on the servers.
    pub is_disposable: bool,
}

impl AccountPolicy {
    /// For servers that the run started.
    pub(super) fn for_private_servers(source_count: usize) -> Self {
        Self {
            sources: vec![OwnAccounts::Pipeline; source_count],
            target: OwnAccounts::Pipeline,
            is_disposable: true,
        }
    }
}
