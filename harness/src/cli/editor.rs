//! `cdcbench schema` and `cdcbench completions`: help for editors and shells.

use clap::CommandFactory;
use schemars::schema_for;

use super::{Cli, Exit};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cdcbench schema scenario > scenario.schema.json")]
pub struct SchemaArgs {
    file: FileKind,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FileKind {
    Scenario,
    Environment,
    Driver,
}

pub fn schema(args: SchemaArgs) -> anyhow::Result<Exit> {
    let schema = match args.file {
        FileKind::Scenario => schema_for!(crate::scenario::Scenario),
        FileKind::Environment => schema_for!(crate::env::EnvironmentFile),
        FileKind::Driver => schema_for!(crate::stages::DriverFile),
    };
    super::print_verbatim(&format!("{:#}\n", schema.as_value()))
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cdcbench completions bash > ~/.local/share/bash-completion/completions/cdcbench")]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
}

pub fn completions(args: CompletionsArgs) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "cdcbench", &mut script);
    super::print_verbatim(&String::from_utf8(script)?)
}
