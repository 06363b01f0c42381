//! `cdcbench list`.

use super::Exit;
use crate::scenario::library;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cdcbench list")]
pub struct Args {}

pub async fn run(_: Args) -> anyhow::Result<Exit> {
    for scenario in library::all()? {
        let sources: Vec<_> = scenario.source.0.iter().map(|engine| engine.name()).collect();
        let description: Vec<_> = scenario.description.split_whitespace().collect();
        super::print(&format!(
            "{} ({})\n    {}\n",
            scenario.reference,
            sources.join(", "),
            description.join(" ")
        ))?;
    }
    Ok(Exit::Pass)
}
