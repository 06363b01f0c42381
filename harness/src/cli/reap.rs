//! The hidden command that outlives a killed harness and removes what its run made.

use std::path::PathBuf;

use super::Exit;
use crate::process::Ledger;

#[derive(clap::Args)]
pub struct Args {
    ledger: PathBuf,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    if let Some(ledger) = Ledger::inherit(&args.ledger)? {
        ledger.sweep()?;
    }
    Ok(Exit::Pass)
}
