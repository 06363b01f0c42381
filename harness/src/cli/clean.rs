//! `cdcbench clean`.

use std::cell::Cell;

use super::Exit;
use crate::env::Choice;
use crate::process::Ledger;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cdcbench clean\n  cdcbench clean --env staging.yaml")]
pub struct Args {
    /// Also look in this environment for what runs on any machine left there. Live runs are left alone
    #[arg(long)]
    env: Option<String>,
    /// Remove this run's things from the environment, dead or alive. Runs use it on themselves
    #[arg(long, hide = true, requires = "env")]
    run: Option<String>,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let env = args.env.as_deref().map(Choice::parse).transpose()?;
    let count = Cell::new(0);
    let removed = |what: String| {
        count.set(count.get() + 1);
        // A failure to say so must not keep the rest from being removed.
        let _ = super::print(&format!("Removed {what}\n"));
    };
    let mut outcomes = Vec::new();
    for ledger in if args.run.is_none() {
        Ledger::abandoned()?
    } else {
        Vec::new()
    } {
        outcomes.push(
            ledger
                .sweep()
                .map(|()| removed(format!("what {} listed", ledger.path().display()))),
        );
    }
    if let Some(env) = &env {
        outcomes.push(env.clean(args.run.as_deref(), &removed).await);
    }
    outcomes.into_iter().collect::<anyhow::Result<()>>()?;
    let unclaimed = match &env {
        Some(env) => env.describe_unclaimed(args.run.as_deref()).await?,
        None => Vec::new(),
    };
    for line in &unclaimed {
        // A run that cleans up after itself shows only standard error.
        if args.run.is_some() {
            tracing::warn!("{line}");
        } else {
            super::print(&format!("{line}\n"))?;
        }
    }
    if count.get() == 0 && unclaimed.is_empty() {
        super::print("Nothing was left.\n")?;
    }
    Ok(Exit::Pass)
}
