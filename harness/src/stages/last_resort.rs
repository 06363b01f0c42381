//! Ends a pipeline that is not the harness's child, should the harness be killed first.

use std::path::PathBuf;

use anyhow::Result;

use super::write_private;
use crate::process::{Entry, Supervisor};

/// A script that the run's ledger will run, if it still exists then.
pub(super) struct LastResort(PathBuf);

impl LastResort {
    pub fn new(supervisor: &Supervisor) -> Result<Self> {
        let path = supervisor.ledger().path().with_extension("sh");
        supervisor
            .ledger()
            .record(&Entry::Command(vec!["/bin/sh".into(), path.display().to_string()]))?;
        Ok(Self(path))
    }

    /// `variables` may hold passwords, so the script is private and removes itself.
    pub fn arm(&self, variables: &[(String, String)], script: &str) -> Result<()> {
        let mut text = "rm -f \"$0\"\n".to_owned();
        for (name, value) in variables {
            text += &format!("export {}\n", shlex::try_quote(&format!("{name}={value}"))?);
        }
        write_private(&self.0, &(text + script))
    }

    pub fn disarm(&self) {
        // It is missing if it was never armed.
        let _ = std::fs::remove_file(&self.0);
    }
}
