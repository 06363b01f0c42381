//! Reaching the Docker engine, and getting images from it.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use futures_util::StreamExt;
use testcontainers::bollard::Docker;
use testcontainers::bollard::errors::Error;
use testcontainers::bollard::models::{ImageConfig, ProgressDetail};
use testcontainers::bollard::query_parameters::{CreateImageOptions, InspectImageOptions};
use testcontainers::core::ImageReference;
use testcontainers::core::client::docker_client_instance;
use url::{Host, Url};

use super::Settings;
use crate::input::BadInput;

const ANSWER_WITHIN: Duration = Duration::from_secs(20);
const PROGRESS_EVERY: Duration = Duration::from_secs(3);

/// Where the containers' ports are published.
#[derive(Debug, PartialEq)]
pub struct Publishing {
    /// On the engine's machine.
    pub interface: IpAddr,
    /// The same, from here.
    pub host: String,
}

impl Publishing {
    pub fn find(settings: &Settings) -> Result<Self, BadInput> {
        Self::choose(
            std::env::var("DOCKER_HOST").ok().as_deref(),
            settings.publish_on_all_interfaces,
        )
    }

    /// Whether the engine is on this machine.
    pub fn is_here(&self) -> bool {
        self.host == Ipv4Addr::LOCALHOST.to_string()
    }

    fn choose(docker_host: Option<&str>, all_interfaces: bool) -> Result<Self, BadInput> {
        let remote = docker_host.map(remote_host).transpose()?.flatten();
        if let Some(host) = remote.as_ref().filter(|_| !all_interfaces) {
            return Err(BadInput(format!(
                "DOCKER_HOST names another machine, {host}, whose loopback is out of reach. Run cdcbench there, or, \
                 as Doris's root has no password, only on a private network: put `publish_on_all_interfaces: true` \
                 in FILE and use `--env containers:FILE`"
            )));
        }
        let interface = if all_interfaces {
            Ipv4Addr::UNSPECIFIED
        } else {
            Ipv4Addr::LOCALHOST
        };
        Ok(Self {
            interface: interface.into(),
            host: remote.unwrap_or_else(|| Ipv4Addr::LOCALHOST.to_string()),
        })
    }
}

/// The engine's machine, unless it is this one.
fn remote_host(docker_host: &str) -> Result<Option<String>, BadInput> {
    let url = Url::parse(docker_host)
        .ok()
        .filter(|url| matches!(url.scheme(), "unix" | "tcp" | "http"));
    let url = url.ok_or_else(|| BadInput::new("DOCKER_HOST must be unix://PATH or tcp://HOST:PORT, or be unset"))?;
    let host = match url.host().filter(|_| url.scheme() != "unix") {
        Some(Host::Ipv6(address)) => address.to_string(),
        Some(host) => host.to_string(),
        None => return Ok(None),
    };
    let is_here = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    Ok((!is_here).then_some(host))
}

pub async fn connect() -> Result<Docker> {
    // The client would speak plain HTTP whatever this says.
    if std::env::var_os("DOCKER_TLS_VERIFY").is_some_and(|value| !value.is_empty()) {
        return Err(BadInput::new("DOCKER_TLS_VERIFY is set, and an engine behind TLS is not supported").into());
    }
    let cause = match tokio::time::timeout(ANSWER_WITHIN, docker_client_instance()).await {
        Ok(Ok(docker)) => return Ok(docker),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("silent for {ANSWER_WITHIN:?}"),
    };
    Err(anyhow!(
        "no Docker engine answers ({cause}); start one that this user may use, or name it in DOCKER_HOST"
    ))
}

pub(super) fn is_not_found(error: &Error) -> bool {
    matches!(error, Error::DockerResponseServerError { status_code: 404, .. })
}

/// How the image starts, if the engine has it.
pub async fn inspect(docker: &Docker, image: &ImageReference) -> Result<Option<ImageConfig>> {
    match docker
        .inspect_image(&image.to_string(), None::<InspectImageOptions>)
        .await
    {
        Ok(found) => Ok(Some(found.config.unwrap_or_default())),
        Err(error) if is_not_found(&error) => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot inspect the image {image}")),
    }
}

/// How the image starts. It is pulled first if the engine lacks it.
pub(super) async fn obtain(docker: &Docker, image: &ImageReference) -> Result<ImageConfig> {
    if let Some(config) = inspect(docker, image).await? {
        return Ok(config);
    }
    let remedy = || format!("cannot pull {image} (if its registry needs a login, `docker pull` it first)");
    pull(docker, image).await.with_context(remedy)?;
    inspect(docker, image)
        .await?
        .with_context(|| format!("{image} is missing after its pull"))
}

async fn pull(docker: &Docker, image: &ImageReference) -> Result<()> {
    eprintln!("Pulling {image}");
    let options = CreateImageOptions {
        from_image: Some(image.to_string()),
        ..Default::default()
    };
    let mut events = docker.create_image(Some(options), None, None).boxed();
    let (mut layers, mut shown) = (HashMap::new(), None::<Instant>);
    while let Some(event) = events.next().await.transpose()? {
        let (
            Some(layer),
            Some(step),
            Some(ProgressDetail {
                current: Some(done),
                total: Some(size),
            }),
        ) = (event.id, event.status, event.progress_detail)
        else {
            continue;
        };
        layers.insert((step.clone(), layer), (done, size));
        if shown.is_none_or(|shown| shown.elapsed() >= PROGRESS_EVERY) {
            let of_step = layers.iter().filter(|((each, _), _)| *each == step);
            let (done, size) = of_step.fold((0, 0), |sum, (_, (done, size))| (sum.0 + done, sum.1 + size));
            eprintln!(
                "Pulling {image}: {}, {} of {} MiB",
                step.to_lowercase(),
                done >> 20,
                size >> 20
            );
            shown = Some(Instant::now());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_engine_on_this_machine_publishes_on_loopback() {
        let loopback = Publishing {
            interface: Ipv4Addr::LOCALHOST.into(),
            host: "127.0.0.1".into(),
        };
        for host in [
            None,
            Some("unix:///run/d.sock"),
            Some("tcp://127.0.0.1:2375"),
            Some("tcp://[::1]:2375"),
        ] {
            assert_eq!(Publishing::choose(host, false).unwrap(), loopback);
        }
    }

    #[test]
    fn an_engine_elsewhere_needs_leave_to_publish_on_its_network() {
        let host = Some("tcp://engine.example:2375");
        assert!(
            Publishing::choose(host, false)
                .unwrap_err()
                .0
                .contains("publish_on_all_interfaces")
        );
        let expected = Publishing {
            interface: Ipv4Addr::UNSPECIFIED.into(),
            host: "engine.example".into(),
        };
        assert_eq!(Publishing::choose(host, true).unwrap(), expected);
    }

    #[test]
    fn an_engine_behind_ssh_is_refused() {
        assert!(
            Publishing::choose(Some("ssh://me@engine.example"), true)
                .unwrap_err()
                .0
                .contains("unix://PATH")
        );
    }
}
