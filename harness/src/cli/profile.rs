//! `cdcbench profile`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cdcbench_checker::{Endpoint, Plan};

use super::Exit;
use super::options::check_output_path;
use super::pipeline_file::PipelineFile;
use crate::engine::{Engine, Server};
use crate::input::{BadInput, Span};
use crate::scenario::Scenario;
use crate::workload::Profile;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cdcbench profile pipeline.yaml --for 10m --out prod.yaml
  cdcbench profile postgres://app@db/shop --for 1m --out prod.yaml

A URL's password can be left out and put in CDCBENCH_FROM_PASSWORD.")]
pub struct Args {
    /// A mysql:// or postgres:// URL ending in the database, or a pipeline file, whose source and tables are used
    #[arg(value_name = "URL|PIPELINE.yaml")]
    source: String,
    /// How long to watch. Ctrl-C ends it early, and keeps what was seen
    #[arg(long = "for", value_name = "TIME", default_value = "1m")]
    length: Span,
    /// The scenario file to write, which must not exist
    #[arg(long, value_name = "FILE", default_value = "profile.yaml")]
    out: PathBuf,
    /// The most rows that the scenario fills a table with
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    max_rows: u64,
}

pub async fn run(args: Args) -> Result<Exit> {
    let (endpoint, plan) = locate(&args.source)?;
    check_output_path(&args.out)?;
    let engine = Engine::find_by_protocol(endpoint.engine)
        .ok_or_else(|| BadInput::new("profile watches a source: give a mysql:// or postgres:// URL"))?;
    let server = Server::from_endpoint(engine, &endpoint);
    let interrupt = super::interrupt()?;
    let stop = async {
        eprintln!("Watching {} for {}", server.address, args.length);
        interrupt.run_until_cancelled(tokio::time::sleep(args.length.0)).await;
    };
    let profile = Profile::capture(&server, endpoint.database(), plan.as_ref(), stop).await;
    let profile = profile.with_context(|| format!("cannot profile {}", server.address))?;

    let text = profile.to_scenario(
        &args.out.file_stem().unwrap_or_default().to_string_lossy(),
        args.max_rows,
    )?;
    // Another program may have made the file during the watch.
    let written = File::create_new(&args.out).and_then(|mut file| file.write_all(text.yaml.as_bytes()));
    written.with_context(|| format!("cannot write {}", args.out.display()))?;
    for note in &text.notes {
        eprintln!("note: {note}");
    }
    let scenario = Scenario::read(&args.out).context("the scenario was written, but needs an edit before it runs")?;
    let table_count = scenario.tables.len();
    let rate = profile.compute_rate();
    super::print(&format!(
        "Wrote {}: {table_count} tables, {rate:.0} row changes a second.\n",
        args.out.display()
    ))
}

/// The server, and the plan that picks its tables if a file was given.
fn locate(source: &str) -> Result<(Endpoint, Option<Plan>), BadInput> {
    if source.contains("://") {
        let endpoint: Endpoint = source.parse().map_err(BadInput::new)?;
        return Ok((endpoint.or_password(std::env::var("CDCBENCH_FROM_PASSWORD").ok()), None));
    }
    let file = PipelineFile::read(Path::new(source))?;
    Ok((file.source(None)?, Some(file.plan)))
}
