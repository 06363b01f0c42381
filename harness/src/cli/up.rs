//! `cdcbench up`.

use std::path::PathBuf;

use cdcbench_connection::Scheme;
use serde_json::{Map, Value};

use super::Exit;
use crate::engine::Engine;
use crate::env::kafka::KafkaRequest;
use crate::env::{Choice, Cluster, Request, SimTls};
use crate::input::BadInput;
use crate::model::format_bootstrap_servers;
use crate::process::Supervisor;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cdcbench up --source mariadb --backends 3")]
pub struct Args {
    /// Where the servers run: local or containers
    #[arg(long, default_value = "local")]
    env: String,
    /// The sources to start
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "mariadb,postgres")]
    source: Vec<Engine>,
    /// How many FEs
    #[arg(long)]
    frontends: Option<std::num::NonZeroU32>,
    /// How many BEs
    #[arg(long)]
    backends: Option<std::num::NonZeroU32>,
    /// Also start this many Kafka brokers
    #[arg(long, value_name = "BROKERS", num_args = 0..=1, default_missing_value = "1")]
    kafka: Option<std::num::NonZeroU32>,
    /// Make doris-sim serve HTTPS, and offer TLS on its MySQL port, with this PEM certificate chain for 127.0.0.1
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
    /// Leave the BEs on plain HTTP, as Doris's enable_https does
    #[arg(long, requires = "tls_certificate")]
    plain_backends: bool,
}

impl Args {
    fn build_sim_tls(&self, choice: &Choice) -> Result<Option<SimTls>, BadInput> {
        let (Some(certificate), Some(key)) = (&self.tls_certificate, &self.tls_key) else {
            return Ok(None);
        };
        if !matches!(choice, Choice::Local) {
            return Err(BadInput::new(
                "--tls-certificate configures doris-sim, so it needs `--env local`",
            ));
        }
        let resolve_path = |path: &PathBuf| {
            path.canonicalize()
                .map_err(|error| BadInput(format!("{}: {error}", path.display())))
        };
        Ok(Some(SimTls {
            certificate: resolve_path(certificate)?,
            key: resolve_path(key)?,
            backend_scheme: if self.plain_backends {
                Scheme::Http
            } else {
                Scheme::Https
            },
        }))
    }
}

pub async fn run(mut args: Args) -> anyhow::Result<Exit> {
    let choice = Choice::parse(&args.env)?;
    if matches!(choice, Choice::External(_)) {
        return Err(
            BadInput::new("the servers of an environment file are up already; `cdcbench doctor` checks them").into(),
        );
    }
    let sim_tls = args.build_sim_tls(&choice)?;
    args.source.sort();
    args.source.dedup();
    let cluster = Cluster {
        frontends: args.frontends,
        backends: args.backends,
        brokers: args.kafka,
        ..Cluster::default()
    };
    let request = Request {
        sources: args.source,
        cluster,
        kafka: args.kafka.map(|_| KafkaRequest::default()),
        sim_tls,
        ..Request::default()
    };
    choice.check(&request)?;

    let interrupt = super::interrupt()?;
    let supervisor = Supervisor::new(&std::env::current_exe()?, None)?;
    let Some(env) = interrupt
        .run_until_cancelled(choice.up(&supervisor, &request))
        .await
        .transpose()?
    else {
        return Ok(Exit::Inconclusive);
    };
    let doris = env.doris();
    let (target, _) = doris.identify().await?;
    let mut line: Map<_, _> = env
        .sources()
        .iter()
        .map(|s| (s.engine.to_string(), s.url("").into()))
        .collect();
    line.insert("doris".into(), doris.url("").into());
    line.insert(
        "doris_http".into(),
        doris.tls.format_frontends(&[doris.frontends[0].http.clone()]).into(),
    );
    if let Some(kafka) = env.get_kafka() {
        line.insert("kafka".into(), format_bootstrap_servers(&kafka.cluster.brokers).into());
    }
    line.insert("target".into(), serde_json::to_value(target)?);
    super::print_verbatim(&format!("{}\n", Value::Object(line)))?;
    eprintln!("Up, with {target} as the target. Ctrl-C removes everything.");
    interrupt.cancelled().await;
    Ok(Exit::Pass)
}
