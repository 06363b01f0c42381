//! Connections to a source or to Doris, the administration of Doris, and SQL scripts.

mod doris;
mod doris_accounts;
mod doris_jobs;
mod doris_tls;
mod dump;
mod schema_script;
pub mod script;
mod server;
mod session;

pub use cdcbench_connection::install_crypto_provider as enable_tls;
pub use doris::{Doris, Frontend, Metrics};
pub use doris_accounts::DORIS_WRITE_PRIVILEGES;
pub use doris_tls::DorisTls;
pub use schema_script::remove_database_name;
pub use server::{Account, Address, Server, list_source_tls_options};
pub use session::{Row, Session, SqlError};

pub use crate::database::{AccountPurpose, Engine, LogSize};

/// For the plain HTTP of a pipeline's own endpoints. It ignores any proxy that the environment names.
pub fn http_client() -> reqwest::Result<reqwest::Client> {
    enable_tls();
    reqwest::Client::builder()
        .no_proxy()
        .timeout(std::time::Duration::from_secs(10))
        .build()
}
