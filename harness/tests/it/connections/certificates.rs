//! A private CA, and servers that use its certificate.

use std::path::PathBuf;
use std::process::Command;

use cdcbench::engine::Engine;
use cdcbench::process::ServerUser;

use crate::support::{Folder, Up, cdcbench, finish};

/// `ca.crt`, and `server.crt` with `server.key` for 127.0.0.1.
pub struct Certificates(Folder);

impl Certificates {
    pub fn generate() -> Self {
        const REQUEST: &str = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
        let directory = Folder::new();
        for arguments in [
            "-subj /CN=ca -out ca.crt -keyout ca.key",
            "-subj /CN=server -out server.crt -keyout server.key -CA ca.crt -CAkey ca.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1",
        ] {
            let arguments = REQUEST.split_whitespace().chain(arguments.split_whitespace());
            finish(Command::new("openssl").args(arguments).current_dir(directory.path())).exits(0);
        }
        Self(directory)
    }

    pub fn get_path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn format_sink_option(&self) -> String {
        format!("doris.tls.ca-certificate-path: {}", self.get_path("ca.crt"))
    }

    /// One source, and a doris-sim that serves TLS.
    pub fn start_servers(&self, engine: Engine, arguments: &[&str]) -> Up {
        let mut command = cdcbench();
        command.args(["up", "--source", engine.name()]).args(arguments);
        command.args([
            "--tls-certificate",
            &self.get_path("server.crt"),
            "--tls-key",
            &self.get_path("server.key"),
        ]);
        Up::with(&mut command)
    }

    /// Makes the PostgreSQL server of `up` accept only TLS connections.
    pub async fn require_tls_on_postgres(&self, up: &Up) {
        let server = up.server(Engine::Postgres);
        let mut session = server.connect(None).await.unwrap();
        let data_directory = PathBuf::from(session.value("SHOW data_directory").await.unwrap());
        for name in ["server.crt", "server.key"] {
            let path = data_directory.join(name);
            std::fs::copy(self.get_path(name), &path).unwrap();
            if let Some(user) = ServerUser::if_root().unwrap() {
                user.give(&path).unwrap();
            }
        }
        let rules = "hostssl all all 127.0.0.1/32 scram-sha-256\n";
        std::fs::write(session.value("SHOW hba_file").await.unwrap(), rules).unwrap();
        session.execute("ALTER SYSTEM SET ssl = on").await.unwrap();
        session.execute("SELECT pg_reload_conf()").await.unwrap();
        // The server reads the rules before it tells its sessions of the reload.
        while session.value("SHOW ssl").await.unwrap() != "on" {
            tokio::time::sleep(crate::fixture::POLL_INTERVAL).await;
        }
        assert!(server.connect(None).await.is_err(), "a plain connection was accepted");
    }
}
