//! The checks of a run that need the servers of an environment file, made before anything is created there.

use anyhow::Result;

use super::RunSpec;
use crate::env::{Choice, OwnAccounts};
use crate::input::BadInput;

impl RunSpec {
    /// Rejects an environment file whose accounts lack a grant or cannot confine the run. A server that cannot be
    /// reached is left for the run to report.
    pub async fn check_access(&self) -> Result<()> {
        let Choice::External(file) = &self.env else {
            return Ok(());
        };
        let prepared = self.prepare()?;
        let policy = match file.choose_accounts(&prepared.request).await {
            Ok(policy) => policy,
            Err(error) if error.is::<BadInput>() => return Err(error.context(file.name())),
            Err(_) => return Ok(()),
        };
        if policy.is_disposable || !policy.sources.contains(&OwnAccounts::None) {
            return Ok(());
        }
        // The file's account runs the SQL, and its grants allow these statements.
        for sql in prepared.scenario.setup_sql().chain(prepared.scenario.live_sql()) {
            let statements = sql.statements(self.engine)?;
            if let Some(statement) = statements.iter().find(|one| one.manages_server_objects(self.engine)) {
                return Err(BadInput(format!(
                    "{} acts on a database, an account or a replication slot, which a scenario may not do on the \
                     servers of {}; remove the statement, since the run creates and selects its own databases",
                    sql.place(self.engine, statement.line),
                    file.name()
                ))
                .into());
            }
        }
        Ok(())
    }
}
