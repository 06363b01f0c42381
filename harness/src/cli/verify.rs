//! `cdcbench verify`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cdcbench_checker::{self as checker, Allowance, Endpoint, Options, Plan, Progress, Report, Verdict, Zone};
use cdcbench_connection::{Address, QueryConnectError, QueryConnector};
use indicatif::ProgressBar;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Exit;
use super::pipeline_file::PipelineFile;
use crate::input::{BadInput, Span};
use crate::stages::pipeline_file::Sink;

const JSON_FORMAT: u32 = 1;
const PLAIN_PROGRESS_EVERY: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cdcbench verify pipeline.yaml
  cdcbench verify --from mysql://app@db/shop --to doris://root@fe:9030/shop

Passwords for --from and --to can be left out of the URL and put in CDCBENCH_FROM_PASSWORD and CDCBENCH_TO_PASSWORD.")]
pub struct Args {
    /// A Flink CDC pipeline file, whose routes and transforms are followed, or several that feed one Doris
    #[arg(value_name = "PIPELINE.yaml", required_unless_present_all = ["from", "to"])]
    pipelines: Vec<PathBuf>,
    /// The source: mysql://, postgres:// or doris://, ending in the database. Replaces a file's source
    #[arg(long, value_name = "URL")]
    from: Option<String>,
    /// The target, in the same form. Replaces a file's sink
    #[arg(long, value_name = "URL")]
    to: Option<String>,
    /// Read differing rows again until none has come right for this long; 0s for sides that are at rest
    #[arg(long, value_name = "TIME", default_value = "10s")]
    recheck: Span,
    /// Named losses that are reported without failing, and tables or columns that may go uncompared
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    allow: Vec<Allowance>,
    /// The zone in which the target holds instants [default: the file's local-time-zone, or UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<Zone>,
    /// Rows to show of each kind of difference in each table
    #[arg(long, value_name = "N", default_value_t = 10)]
    examples: u16,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let from = endpoint("--from", args.from.as_deref(), "CDCBENCH_FROM_PASSWORD")?;
    let to = endpoint("--to", args.to.as_deref(), "CDCBENCH_TO_PASSWORD")?;
    let (mut sources, target) = match (args.pipelines.as_slice(), from, to) {
        ([], Some(from), Some(to)) => (vec![(Plan::databases(&from, &to).map_err(BadInput::new)?, from)], to),
        ([_, _, ..], Some(_), _) => return Err(BadInput::new("--from can replace the source of only one file").into()),
        (paths, from, to) => from_files(paths, from, to).await?,
    };
    if let Some(zone) = args.time_zone {
        sources = sources
            .into_iter()
            .map(|(plan, source)| (plan.in_zone(zone.clone()), source))
            .collect();
    }
    let sources: Vec<_> = sources.iter().map(|(plan, source)| (plan, source)).collect();
    let line = Arc::new(ProgressLine::new());
    let shown = line.clone();
    let options = Options {
        recheck: args.recheck.0,
        examples: args.examples.into(),
        progress: Arc::new(move |progress| shown.show(progress)),
        ..Options::default()
    };
    let options = options.with_allowances(args.allow);
    let report = checker::compare_all(&sources, &target, &options).await;
    line.bar.finish_and_clear();
    if args.json {
        super::print_verbatim(&format!("{:#}\n", to_json(&report, &sources, &target)))?;
    } else {
        super::print(&format!("{report}\n"))?;
    }
    Ok(match report.verdict() {
        Verdict::Pass => Exit::Pass,
        Verdict::Fail => Exit::Fail,
        Verdict::Inconclusive => Exit::Inconclusive,
    })
}

/// Not left to clap, whose errors quote the value and so the password.
fn endpoint(flag: &str, url: Option<&str>, password_variable: &str) -> Result<Option<Endpoint>, BadInput> {
    let parsed = url
        .map(str::parse::<Endpoint>)
        .transpose()
        .map_err(|error| BadInput(format!("{flag}: {error}")))?;
    Ok(parsed.map(|endpoint| endpoint.or_password(std::env::var(password_variable).ok())))
}

/// The target is the first file's.
async fn from_files(
    paths: &[PathBuf],
    from: Option<Endpoint>,
    to: Option<Endpoint>,
) -> anyhow::Result<(Vec<(Plan, Endpoint)>, Endpoint)> {
    let mut sources = Vec::new();
    let mut sink = None;
    for path in paths {
        if path.to_string_lossy().contains("://") {
            return Err(BadInput::new("a URL goes after --from or --to").into());
        }
        let file = PipelineFile::read(path)?;
        sources.push((file.plan.clone(), file.source(from.clone())?));
        if to.is_none() && sink.is_none() {
            sink = Some(file.sink()?);
        }
    }
    let target = match (to, sink) {
        (Some(endpoint), _) => endpoint,
        (None, Some(sink)) => sink.build_endpoint(find_query_address(&sink).await?),
        (None, None) => return Err(BadInput::new("give a pipeline file, or both --from and --to").into()),
    };
    Ok((sources, target))
}

/// The MySQL port of the cluster to which the file's loads go.
async fn find_query_address(sink: &Sink) -> anyhow::Result<Address> {
    let connector = QueryConnector::new(sink.addresses.clone(), &sink.user, &sink.password).map_err(BadInput::new)?;
    match (connector.connect().await, sink.addresses.query_addresses.first()) {
        (Ok(connection), _) => Ok(connection.address),
        (Err(error @ QueryConnectError::OtherServer { .. }), _) | (Err(error), None) => Err(error.into()),
        // The check needs no HTTP, and reports a failure of this port itself.
        (Err(_), Some(address)) => Ok(address.clone()),
    }
}

fn to_json(report: &Report, sources: &[(&Plan, &Endpoint)], target: &Endpoint) -> Value {
    json!({
        "format": JSON_FORMAT,
        "verdict": report.verdict(),
        "sources": sources.iter().map(|(_, source)| source.to_string()).collect::<Vec<_>>(),
        "target": target.to_string(),
        "totals": report.totals(),
        "tables": report.tables,
        "schema": report.schema,
        "not_compared": report.not_compared,
        "allowed": report.allowed,
        "unused_rules": report.unused_rules,
    })
}

/// A line that is redrawn on a terminal, and printed now and then elsewhere.
struct ProgressLine {
    bar: ProgressBar,
    printed: Mutex<Instant>,
}

impl ProgressLine {
    fn new() -> Self {
        Self {
            bar: ProgressBar::new_spinner(),
            printed: Mutex::new(Instant::now()),
        }
    }

    fn show(&self, progress: Progress<'_>) {
        let text = match progress {
            Progress::Reading {
                table,
                number,
                tables,
                source_rows,
                target_rows,
            } => {
                let table = checker::escape_controls(&table.to_string());
                format!("table {number} of {tables}, {table}: read {source_rows} source and {target_rows} target rows")
            }
            Progress::Rechecking { rows } => format!("differing rows that may still be on their way: {rows}"),
        };
        let mut printed = self.printed.lock();
        if std::io::stderr().is_terminal() {
            self.bar.set_message(text);
            self.bar.tick();
        } else if printed.elapsed() >= PLAIN_PROGRESS_EVERY {
            *printed = Instant::now();
            eprintln!("{text}");
        }
    }
}
