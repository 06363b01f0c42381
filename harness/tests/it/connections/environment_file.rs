//! The TLS settings of an environment file reach the harness's own connections and the pipeline's.

use cdcbench::engine::{Engine, Server};
use secrecy::ExposeSecret;

use super::assert_fails_with;
use super::certificates::Certificates;
use crate::fixture::run_to_exit;
use crate::support::{Finished, Folder, Up};

const SCENARIO: &str = "source: postgres
tables: [{name: orders, preset: orders, rows: 200}]
steps:
  - load: {rate: 50, for: 1s}
";

fn write_environment(directory: &Folder, up: &Up, source_tls: &str, doris_options: &str) {
    write_environment_for(directory, up, &up.server(Engine::Postgres), source_tls, doris_options);
}

/// `source_tls` is a YAML map, and `doris_options` more entries for one.
pub fn write_environment_for(directory: &Folder, up: &Up, source: &Server, source_tls: &str, doris_options: &str) {
    let text = format!(
        "sources: [{{engine: postgres, address: '{}', user: {}, password: '{}', tls: {source_tls}}}]\n\
         doris: {{frontends: [{{query: '{}', http: '{}'}}], user: root, {doris_options}}}\n",
        source.address,
        source.account.user,
        source.account.password.expose_secret(),
        up.doris().frontends[0].query,
        up.url("doris_http"),
    );
    directory.write("env.yaml", &text);
}

pub async fn run_in_environment(directory: &Folder, arguments: &[&str]) -> Finished {
    let mut command = directory.command(arguments);
    command
        .args(["--env", "env.yaml"])
        .env("XDG_STATE_HOME", directory.path().join("state"));
    run_to_exit(command).await
}

#[tokio::test]
async fn a_run_and_doctor_verify_both_ends() {
    let certificates = Certificates::generate();
    let up = certificates.start_servers(Engine::Postgres, &[]);
    let directory = Folder::new();
    std::fs::copy(certificates.get_path("ca.crt"), directory.path().join("ca.crt")).unwrap();
    directory.write("scenario.yaml", SCENARIO);
    let source_tls = "{sslmode: verify-full, sslrootcert: ca.crt}";

    write_environment(&directory, &up, source_tls, "ca_certificate: ca.crt");
    assert_fails_with(&run_in_environment(&directory, &["doctor"]).await, "does not offer TLS");
    assert_fails_with(
        &run_in_environment(&directory, &["run", "scenario.yaml"]).await,
        "does not offer TLS",
    );
    certificates.require_tls_on_postgres(&up).await;

    write_environment(&directory, &up, source_tls, "");
    assert_fails_with(&run_in_environment(&directory, &["doctor"]).await, "ca_certificate");

    write_environment(&directory, &up, source_tls, "ca_certificate: ca.crt");
    run_in_environment(&directory, &["doctor"]).await.exits(0);
    run_in_environment(&directory, &["run", "scenario.yaml"]).await.exits(0);
    run_in_environment(&directory, &["doctor", "--conformance"])
        .await
        .exits(0);

    directory.write("driver.yaml", "name: plain\nstart: echo {{ source.host }}\n");
    let run = run_in_environment(&directory, &["run", "scenario.yaml", "--pipeline", "driver.yaml"]).await;
    assert_fails_with(&run, "pass `source.sslmode`");

    directory.write(
        "faults.yaml",
        &format!("{SCENARIO}    during: [{{at: 100ms, black_hole: doris, for: 100ms}}]\n"),
    );
    assert_fails_with(
        &run_in_environment(&directory, &["run", "faults.yaml"]).await,
        "needs plain HTTP",
    );
}

#[tokio::test]
async fn plain_backends_must_be_declared() {
    let certificates = Certificates::generate();
    let up = certificates.start_servers(Engine::Postgres, &["--plain-backends"]);
    let directory = Folder::new();
    directory.write("scenario.yaml", SCENARIO);
    let ca_option = format!("ca_certificate: '{}'", certificates.get_path("ca.crt"));

    write_environment(&directory, &up, "{}", &ca_option);
    assert_fails_with(
        &run_in_environment(&directory, &["doctor"]).await,
        "`plain_backends: true`",
    );

    write_environment(&directory, &up, "{}", &format!("{ca_option}, plain_backends: true"));
    run_in_environment(&directory, &["doctor"]).await.exits(0);
    run_in_environment(&directory, &["run", "scenario.yaml"]).await.exits(0);
}
