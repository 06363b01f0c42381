//! A run on shared servers stays inside its own databases.

mod confinement;
mod deadlocks;
mod doris_accounts;
mod grants;
mod leftovers;
mod other_databases;

use std::process::Command;

use cdcbench::engine::{Engine, Server, Session};
use secrecy::ExposeSecret;

use crate::support::{Finished, Folder, SourceKind, Up, finish};

const TABLES: &str = "tables: [{name: orders, preset: orders, rows: 20}]\n";

/// The servers of `cdcbench up`, named by an environment file as if they were the user's own.
pub struct UserServers {
    up: Up,
    engine: Engine,
    pub directory: Folder,
}

impl UserServers {
    /// The file names the administrators' accounts.
    pub fn start(kind: SourceKind) -> Self {
        let servers = Self {
            up: Up::start_private(kind),
            engine: kind.engine(),
            directory: Folder::new(),
        };
        servers.write_environment(&servers.get_source().account.user, "root", "");
        servers
    }

    pub fn get_source(&self) -> Server {
        self.up.server(self.engine)
    }

    /// `source_user` has the administrator's password, and `doris_user` none. `more_lines` follow the `doris` block.
    pub fn write_environment(&self, source_user: &str, doris_user: &str, more_lines: &str) {
        let frontend = &self.up.doris().frontends[0];
        let text = format!(
            "sources: [{{engine: {}, address: '{}', user: {source_user}, password: '${{SOURCE_PASSWORD}}'}}]\n\
             doris:\n  frontends: [{{query: '{}', http: '{}'}}]\n  user: {doris_user}\n{more_lines}",
            self.engine,
            self.get_source().address,
            frontend.query,
            frontend.http
        );
        self.directory.write("env.yaml", &text);
    }

    pub fn build_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.directory.command(arguments);
        command.args(["--env", "env.yaml"]);
        command.env("XDG_STATE_HOME", self.directory.path().join("state"));
        command.env("SOURCE_PASSWORD", self.get_source().account.password.expose_secret());
        command
    }

    pub fn run_command(&self, arguments: &[&str]) -> Finished {
        finish(&mut self.build_command(arguments))
    }

    /// Runs a scenario with one small table and the keys in `text`.
    pub fn run_scenario(&self, text: &str) -> Finished {
        self.directory
            .write("scenario.yaml", &format!("source: {}\n{TABLES}{text}", self.engine));
        self.run_command(&["run", "scenario.yaml"])
    }

    async fn connect_to_source(&self) -> Session {
        self.get_source().connect(None).await.unwrap()
    }

    pub async fn connect_to_doris(&self) -> Session {
        self.up.doris().connect().await.unwrap()
    }

    pub async fn execute_on_source(&self, sql: &str) {
        self.connect_to_source().await.execute(sql).await.unwrap();
    }

    /// Every database, slot, publication, account and setting.
    pub async fn take_inventory(&self) -> Vec<String> {
        let source_queries: &[&str] = match self.engine {
            Engine::Postgres => &[
                "SELECT datname FROM pg_database",
                "SELECT slot_name FROM pg_replication_slots",
                "SELECT pubname FROM pg_publication",
                "SELECT rolname FROM pg_roles",
                "SELECT name, setting FROM pg_settings",
            ],
            Engine::Mariadb | Engine::Mysql => &[
                "SHOW DATABASES",
                "SELECT user, host FROM mysql.user",
                "SHOW GLOBAL VARIABLES WHERE variable_name NOT LIKE 'gtid%'",
            ],
        };
        let mut lines = format_results(self.connect_to_source().await, source_queries).await;
        lines.extend(format_results(self.connect_to_doris().await, &["SHOW DATABASES", "SHOW ALL GRANTS"]).await);
        lines.sort();
        lines
    }
}

async fn format_results(mut session: Session, queries: &[&str]) -> Vec<String> {
    let mut lines = Vec::new();
    for query in queries {
        lines.extend(
            session
                .query(query)
                .await
                .unwrap()
                .iter()
                .map(|row| format!("{query}: {:?}", row.values)),
        );
    }
    lines
}

/// Creates `database.orders` in Doris, with one row.
async fn create_doris_table(session: &mut Session, database: &str) {
    let statements = [
        format!("CREATE DATABASE {database}"),
        format!(
            "CREATE TABLE {database}.orders (id INT, amount INT) UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1 \
             PROPERTIES ('replication_num' = '1')"
        ),
        format!("INSERT INTO {database}.orders VALUES (1, 10)"),
    ];
    for statement in statements {
        session.execute(&statement).await.unwrap();
    }
}

#[track_caller]
fn assert_output(finished: &Finished, expected_code: i32, expected_fragments: &[&str]) {
    finished.exits(expected_code);
    let output = format!("{}{}", finished.stdout, finished.stderr);
    for fragment in expected_fragments {
        assert!(output.contains(fragment), "`{fragment}` is not in:\n{output}");
    }
}
