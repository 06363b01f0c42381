//! The command line of each of Flink's JVMs.

use std::path::Path;

use anyhow::Result;

use crate::process::Launch;
use crate::stages::write_private;

const LOG_CONFIG: &str = "\
rootLogger.level = WARN
rootLogger.appenderRef.console.ref = console
appender.console.name = console
appender.console.type = CONSOLE
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d{HH:mm:ss.SSS} %-5p %c{1} %m%n
logger.job.name = org.apache.flink.runtime.executiongraph.ExecutionGraph
logger.job.level = INFO
logger.retries.name = org.apache.flink.client.program.rest.RestClusterClient
logger.retries.level = ERROR
logger.metrics.name = org.apache.flink.metrics.MetricGroup
logger.metrics.level = ERROR
";

/// Flink and Kryo reach into these packages of `java.base`.
const OPENED_PACKAGES: &[&str] = &[
    "java.io",
    "java.lang",
    "java.lang.reflect",
    "java.net",
    "java.nio",
    "java.text",
    "java.time",
    "java.util",
    "java.util.concurrent",
    "java.util.concurrent.atomic",
    "java.util.concurrent.locks",
    "sun.net.util",
    "sun.nio.ch",
];

/// For a JVM that no row passes through: it starts sooner and takes less from the one that matters.
pub(super) const LIGHT_JVM: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

/// `java` with the options that every one of Flink's JVMs needs. `directory` is the run's own.
pub(super) fn build_launch(name: &str, program: &Path, directory: &Path) -> Result<Launch> {
    let log_config = directory.join("log4j.properties");
    write_private(&log_config, LOG_CONFIG)?;
    Ok(Launch::new(name, program)
        .dir(directory)
        .args(
            OPENED_PACKAGES
                .iter()
                .map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")),
        )
        .args([
            "-XX:+IgnoreUnrecognizedVMOptions",
            "-XX:-UsePerfData",
            "-Xshare:auto",
            "-Duser.timezone=UTC",
            "-Dfile.encoding=UTF-8",
        ])
        .args([
            "-XX:+UnlockDiagnosticVMOptions",
            "-XX:-BytecodeVerificationRemote",
            "-XX:-PrintWarnings",
        ])
        // On a busy machine, a start can exceed Pekko's own timeouts, which no Flink option reaches.
        .args([
            "-Dpekko.remote.classic.startup-timeout=5m",
            "-Dpekko.actor.creation-timeout=5m",
        ])
        .arg(format!("-Djava.io.tmpdir={}", directory.display()))
        .arg(format!("-Dlog4j.configurationFile={}", log_config.display())))
}
