//! Programs that are copied out of an image, so that a pipeline's JVMs stay processes that the harness kills, pauses
//! and measures like any other.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use futures_util::StreamExt;
use testcontainers::bollard::models::ContainerCreateBody;
use testcontainers::bollard::query_parameters::DownloadFromContainerOptions;
use testcontainers::core::ImageReference;

use super::docker;
use super::launch::Launcher;
use crate::process::Launch;

const ARCHIVE_NAME: &str = "home.tar";

impl Launcher {
    /// Returns `bin/java` in the run's scratch directory `java`.
    pub(super) async fn provide_java(&self) -> Result<PathBuf> {
        let image = self.settings.java_image();
        let java = self
            .copy_home_from_image(&image, "JAVA_HOME", "java")
            .await?
            .join("bin/java");
        let trial = self
            .supervisor
            .run(Launch::new("java-version", &java).arg("-version"))
            .await;
        trial.with_context(|| format!("the Java of {image} does not run on this machine; install Java 25"))?;
        Ok(java)
    }

    /// Copies the directory that the image's `home_variable` names, and returns the scratch directory that holds it.
    pub(super) async fn copy_home_from_image(
        &self,
        image: &ImageReference,
        home_variable: &str,
        scratch_name: &str,
    ) -> Result<PathBuf> {
        let variables = docker::obtain(&self.docker, image).await?.env.unwrap_or_default();
        let home = variables
            .iter()
            .find_map(|variable| variable.strip_prefix(home_variable)?.strip_prefix('='));
        let path = home
            .with_context(|| format!("the image {image} sets no {home_variable}"))?
            .to_owned();
        let never_started = ContainerCreateBody {
            image: Some(image.to_string()),
            labels: Some(self.labels.clone()),
            cmd: Some(vec!["java".into()]),
            ..Default::default()
        };
        let container = self.docker.create_container(None, never_started).await?.id;

        let directory = self.supervisor.scratch(scratch_name)?;
        let mut archive = File::create(directory.join(ARCHIVE_NAME))?;
        let mut chunks = self
            .docker
            .download_from_container(&container, Some(DownloadFromContainerOptions { path }))
            .boxed();
        while let Some(chunk) = chunks.next().await {
            archive.write_all(&chunk.with_context(|| format!("cannot copy {home_variable} out of {image}"))?)?;
        }
        let untar =
            Launch::new(format!("{scratch_name}-unpack"), "tar").args(["-xf", ARCHIVE_NAME, "--strip-components=1"]);
        self.supervisor.run(untar.dir(&directory)).await?;
        Ok(directory)
    }
}
