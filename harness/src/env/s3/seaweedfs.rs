//! A private S3 server, which SeaweedFS provides in one process.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use secrecy::ExposeSecret;
use url::Url;

use super::{S3Client, S3Server};
use crate::engine::Account;
use crate::env::local::{find_program, list_program_directories};
use crate::input::BadInput;
use crate::model::S3Bucket;
use crate::process::{Entry, Launch, ServerUser, Signal, Supervisor};

const HOME_VARIABLE: &str = "CDCBENCH_SEAWEEDFS_HOME";
const READY_TIMEOUT: Duration = Duration::from_secs(120);
const LOOPBACK: &str = "127.0.0.1";

/// Each has an HTTP port, a gRPC port, and a socket in `/tmp` that is named for the gRPC port.
const COMPONENTS: [&str; 4] = ["master", "volume", "filer", "s3"];
const OPTIONS: [&str; 10] = [
    "-dir=.",
    "-master.peers=none",
    "-master.telemetry=false",
    "-master.volumeSizeLimitMB=1024",
    "-volume.max=1000",
    "-filer.localSocket=filer.sock",
    "-s3",
    "-s3.iam=false",
    "-s3.localSocket=s3.sock",
    "-s3.port.iceberg=0",
];

/// The path of the program `weed`.
pub fn find_seaweedfs() -> Result<PathBuf, BadInput> {
    find_program("weed", HOME_VARIABLE, list_program_directories("seaweedfs")).ok_or_else(|| {
        BadInput(format!(
            "`--env local` needs SeaweedFS as its S3 server, and `weed` was not found; run `ci/setup --tests`, install \
             `seaweedfs` from conda-forge, or set {HOME_VARIABLE}"
        ))
    })
}

/// Returns once the server has an empty bucket.
pub async fn start_seaweedfs(supervisor: &Supervisor) -> Result<S3Server> {
    let user = ServerUser::if_root()?;
    let directory = supervisor.scratch("s3")?;
    if let Some(user) = user {
        user.give(&directory)?;
    }
    let account = Account::throwaway(format!("cdcbench{:016x}", rand::random::<u64>()));
    let mut launch = Launch::new("s3", find_seaweedfs()?)
        .args([
            "server".to_owned(),
            format!("-ip={LOOPBACK}"),
            format!("-ip.bind={LOOPBACK}"),
        ])
        .args(OPTIONS)
        .env("AWS_ACCESS_KEY_ID", &account.user)
        .env("AWS_SECRET_ACCESS_KEY", account.password.expose_secret())
        .dir(&directory)
        .user(user)
        .stop_signal(Signal::SIGKILL);

    let s3_address = supervisor.free_address()?;
    let mut socket_removal = vec!["rm".to_owned(), "-f".to_owned()];
    for component in COMPONENTS {
        let http_port = match component {
            "s3" => s3_address.port(),
            _ => supervisor.free_address()?.port(),
        };
        let grpc_port = supervisor.free_address()?.port();
        launch = launch.arg(format!("-{component}.port={http_port}"));
        launch = launch.arg(format!("-{component}.port.grpc={grpc_port}"));
        socket_removal.push(format!("/tmp/seaweedfs-{component}-grpc-{grpc_port}.sock"));
    }
    supervisor.ledger().record(&Entry::Command(socket_removal))?;
    let process = supervisor.spawn(launch)?;

    let bucket = S3Bucket {
        endpoint: Url::parse(&format!("http://{s3_address}")).context("the S3 server's address is not a URL")?,
        region: "us-east-1".into(),
        name: "cdcbench".into(),
        key_prefix: String::new(),
        access_key: account.user.into(),
        secret_key: account.password,
        uses_path_style: true,
    };
    let client = S3Client::new(bucket.clone())?;
    process.await_ready(READY_TIMEOUT, || client.create_bucket()).await?;
    // The gateway answers before the volume server has joined.
    let write_object = || client.put_object("ready", "ready".into());
    process.await_ready(READY_TIMEOUT, write_object).await?;
    client.delete_objects().await?;
    Ok(S3Server {
        bucket,
        _process: Some(process),
    })
}
