//! The command lines of the three kinds of process.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

/// One process of a doris-sim cluster.
#[derive(Debug, Clone, clap::Subcommand)]
pub enum Command {
    /// Hold the catalog, transactions and rows. Root's password is DORIS_SIM_PASSWORD, or empty
    Store(StoreArgs),
    /// Serve SQL and the FE's HTTP API. The first one to start is the master
    Fe(FrontendArgs),
    /// Take Stream Loads, once added with ALTER SYSTEM ADD BACKEND
    Be(BackendArgs),
}

#[derive(Debug, Clone, clap::Args)]
pub struct StoreArgs {
    /// Working folder, which every BE must see at the same path. Nothing in it survives a restart
    #[arg(long)]
    pub dir: PathBuf,
    /// Address for FEs, BEs and the harness
    #[arg(long)]
    pub listen: SocketAddr,
    #[command(flatten)]
    pub limits: Limits,
}

#[derive(Debug, Clone, clap::Args)]
pub struct Limits {
    /// Versions that a table may hold before its loads fail with -235
    #[arg(long, default_value_t = 2000)]
    pub max_versions: u32,
    /// Versions of each table that compaction merges in a second [default: a tenth of --max-versions]
    #[arg(long)]
    pub compaction_rate: Option<u32>,
    /// Transactions that may be open in one database
    #[arg(long, default_value_t = 1000)]
    pub max_running_txns: usize,
    /// Finished loads of one database whose labels are remembered
    #[arg(long, default_value_t = 2000)]
    pub max_labels: usize,
    /// Seconds for which a finished load's label is remembered
    #[arg(long, default_value_t = 43_200)]
    pub label_keep_s: u64,
    /// Seconds after which compaction removes a deleted key's tombstone, once its table has 1,000 newer ones
    #[arg(long, default_value_t = 60)]
    pub tombstone_keep_s: u64,
    /// Bytes in a STRING or JSON value
    #[arg(long, default_value_t = 1 << 20)]
    pub max_string_bytes: usize,
    /// Milliseconds of silence after which a node counts as dead
    #[arg(long, default_value_t = 3000)]
    pub dead_after_ms: u64,
    /// Milliseconds that an asynchronous schema change takes at least
    #[arg(long, default_value_t = 500)]
    pub schema_change_ms: u64,
}

#[derive(Debug, Clone, clap::Args)]
pub struct NodeArgs {
    /// The store's address
    #[arg(long)]
    pub store: SocketAddr,
    /// Address to listen on and to be known by
    #[arg(long)]
    pub host: IpAddr,
    #[arg(long)]
    pub http_port: u16,
    /// Serve HTTPS in place of HTTP, and on an FE offer TLS on the MySQL port, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_certificate: Option<PathBuf>,
    /// The certificate's PEM private key. The store must be able to read both files of an FE
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    pub tls_key: Option<PathBuf>,
}

#[derive(Debug, Clone, clap::Args)]
pub struct FrontendArgs {
    #[command(flatten)]
    pub node: NodeArgs,
    /// Port of the MySQL protocol
    #[arg(long)]
    pub query_port: u16,
    /// Names this FE in ALTER SYSTEM; nothing listens on it
    #[arg(long)]
    pub edit_log_port: u16,
}

#[derive(Debug, Clone, clap::Args)]
pub struct BackendArgs {
    #[command(flatten)]
    pub node: NodeArgs,
    /// Names this BE in ALTER SYSTEM; nothing listens on it
    #[arg(long)]
    pub heartbeat_port: u16,
}
