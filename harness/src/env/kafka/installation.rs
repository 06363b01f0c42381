//! Finds Kafka and Debezium on this machine, or fetches them with Maven.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::cache::{build_once, get_cache_path};
use super::class_archive::{build_archives, get_runtime_cache};
use crate::env::java::{find_java_home, list_programs, read_java_release};
use crate::model::{ConnectInstallation, KafkaRuntime};
use crate::process::{Launch, Supervisor};

const MIN_JAVA_RELEASE: u32 = 25;
const COPY_GOAL: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies";
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

/// A set of jars.
struct Package {
    name: &'static str,
    pom: &'static str,
    /// Names the user's own installation, which has the layout of a fetched one.
    home_variable: &'static str,
    /// Where the fetched jars go, under the home.
    jar_directory: &'static str,
}

const KAFKA: Package = Package {
    name: "kafka",
    pom: include_str!("maven/kafka.xml"),
    home_variable: "KAFKA_HOME",
    jar_directory: "libs",
};

/// Its home is a Connect `plugin.path`.
const DEBEZIUM: Package = Package {
    name: "debezium",
    pom: include_str!("maven/debezium.xml"),
    home_variable: "CDCBENCH_DEBEZIUM_HOME",
    jar_directory: "debezium",
};

impl Package {
    /// The POM's property `NAME.version`.
    fn get_version(&self) -> &'static str {
        let (_, rest) = self.pom.split_once(".version>").unwrap_or_default();
        rest.split('<').next().unwrap_or_default()
    }

    fn find_users_home(&self) -> Result<Option<PathBuf>> {
        let Some(home) = std::env::var_os(self.home_variable).filter(|home| !home.is_empty()) else {
            return Ok(None);
        };
        let path = Path::new(&home).canonicalize();
        let path = path.with_context(|| format!("{}: {}", self.home_variable, home.display()))?;
        Ok(Some(path))
    }

    fn get_cached_home(&self) -> Result<PathBuf> {
        let pom_hash = xxhash_rust::xxh3::xxh3_64(self.pom.as_bytes()) as u32;
        get_cache_path(&format!("{}-{}-{pom_hash:08x}", self.name, self.get_version()))
    }

    fn find_maven(&self) -> Result<PathBuf> {
        list_programs("mvn", "MAVEN_HOME").next().with_context(|| {
            format!(
                "`mvn` not found: install Maven to fetch {} {}, or set {}",
                self.name,
                self.get_version(),
                self.home_variable
            )
        })
    }

    fn check_available(&self) -> Result<()> {
        let is_installed = self.find_users_home()?.is_some() || self.get_cached_home()?.exists();
        if !is_installed {
            self.find_maven()?;
        }
        Ok(())
    }

    async fn obtain_home(&self, supervisor: &Supervisor) -> Result<PathBuf> {
        if let Some(home) = self.find_users_home()? {
            return Ok(home);
        }
        let home = self.get_cached_home()?;
        build_once(&home, async |directory| {
            eprintln!(
                "Fetching {} {} with Maven into {}",
                self.name,
                self.get_version(),
                home.display()
            );
            self.fetch_jars(supervisor, &directory.join(self.jar_directory)).await
        })
        .await?;
        Ok(home)
    }

    async fn fetch_jars(&self, supervisor: &Supervisor, output_directory: &Path) -> Result<()> {
        let process_name = format!("maven-{}", self.name);
        let project_directory = supervisor.scratch(&process_name)?;
        std::fs::write(project_directory.join("pom.xml"), self.pom)?;
        let java_home = find_java_home(&find_supported_java()?).context("cannot find the home of `java`")?;
        let launch = Launch::new(&process_name, self.find_maven()?)
            .args([
                "--batch-mode",
                "--strict-checksums",
                COPY_GOAL,
                "-DincludeScope=runtime",
            ])
            .arg(format!("-DoutputDirectory={}", output_directory.display()))
            .env("JAVA_HOME", java_home)
            .dir(&project_directory);
        let maven = supervisor.spawn(launch)?;
        let log_path = supervisor.logs().join(format!("{process_name}.log"));
        let start = Instant::now();
        while tokio::time::timeout(PROGRESS_INTERVAL, maven.wait()).await.is_err() {
            let log = tokio::fs::read_to_string(&log_path).await.unwrap_or_default();
            let download_count = log.matches("Downloaded from").count();
            eprintln!(
                "Fetching {}: {download_count} files downloaded after {} s",
                self.name,
                start.elapsed().as_secs()
            );
        }
        ensure!(
            maven.exit_status().is_some_and(|status| status.success()),
            "Maven could not fetch {} {} (set {} to use your own); its log ends:\n{}",
            self.name,
            self.get_version(),
            self.home_variable,
            maven.log_tail(15)
        );
        Ok(())
    }
}

pub fn find_supported_java() -> Result<PathBuf> {
    let is_supported = |java: &PathBuf| read_java_release(java).is_none_or(|release| release >= MIN_JAVA_RELEASE);
    let java = list_programs("java", "JAVA_HOME").find(is_supported);
    java.with_context(|| format!("Kafka needs Java {MIN_JAVA_RELEASE}, which is neither in JAVA_HOME nor on PATH"))
}

/// Fails if Kafka, and with `needs_connect` Debezium, can be neither found nor fetched. It starts nothing.
pub fn check_installation(needs_connect: bool) -> Result<()> {
    find_supported_java()?;
    KAFKA.check_available()?;
    if needs_connect {
        DEBEZIUM.check_available()?;
    }
    Ok(())
}

pub async fn obtain_runtime(supervisor: &Supervisor) -> Result<KafkaRuntime> {
    let java = find_supported_java()?;
    let home = KAFKA.obtain_home(supervisor).await?;
    let mut runtime = build_runtime(java, &home)?;
    runtime.cache_directory = Some(get_runtime_cache(&runtime)?);
    build_archives(supervisor, &runtime).await?;
    Ok(runtime)
}

pub async fn obtain_connect(supervisor: &Supervisor) -> Result<ConnectInstallation> {
    Ok(ConnectInstallation {
        runtime: obtain_runtime(supervisor).await?,
        plugin_directory: DEBEZIUM.obtain_home(supervisor).await?,
    })
}

pub fn build_runtime(java: PathBuf, kafka_home: &Path) -> Result<KafkaRuntime> {
    let jar_directory = kafka_home.join(KAFKA.jar_directory);
    let describe_error = || {
        format!(
            "{} is no Kafka installation: it has no libs/*.jar",
            kafka_home.display()
        )
    };
    let entries = jar_directory.read_dir().with_context(describe_error)?;
    let mut jars = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    jars.retain(|path| path.extension().is_some_and(|extension| extension == "jar"));
    ensure!(!jars.is_empty(), describe_error());
    jars.sort();
    Ok(KafkaRuntime {
        java,
        class_path: std::env::join_paths(jars)?,
        cache_directory: None,
    })
}
