//! Everything that a run makes in the engine is labelled, and is removed by its labels.

use std::collections::HashMap;
use std::fs::File;
use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use testcontainers::bollard::Docker;
use testcontainers::bollard::query_parameters::{
    ListContainersOptions, ListNetworksOptions, ListVolumesOptions, RemoveContainerOptions, RemoveVolumeOptions,
};

use super::docker;
use crate::process::{Entry, Supervisor};

const RUN: &str = "cdcbench.run";
const MACHINE: &str = "cdcbench.machine";
const LEDGER: &str = "cdcbench.ledger";
const ATTEMPTS: usize = 3;

pub type Labels = HashMap<String, String>;

/// Has the run's ledger remove whatever carries the labels returned.
pub(super) fn enrol(supervisor: &Supervisor) -> Result<Labels> {
    // `cdcbench clean` may sweep the ledger from a shell that names another engine.
    let engine = std::env::var("DOCKER_HOST").map_or("-uDOCKER_HOST".into(), |host| format!("DOCKER_HOST={host}"));
    let binary = supervisor
        .binary()
        .to_str()
        .context("the path of cdcbench is not UTF-8")?;
    let clean = [
        "env",
        &engine,
        binary,
        "clean",
        "--env",
        "containers",
        "--run",
        supervisor.run_id(),
    ];
    supervisor
        .ledger()
        .record(&Entry::Cleanup(clean.map(String::from).to_vec()))?;
    let ledger = supervisor.ledger().path().display().to_string();
    let labels = [
        (RUN, supervisor.run_id().to_owned()),
        (MACHINE, machine()),
        (LEDGER, ledger),
    ];
    Ok(labels
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .collect())
}

fn machine() -> String {
    sysinfo::System::host_name().unwrap_or_default()
}

/// A run locks its ledger for as long as it lives. Of another machine's or user's, nothing can be told.
fn has_ended(labels: &Labels) -> bool {
    let ledger = labels.get(LEDGER).filter(|_| labels.get(MACHINE) == Some(&machine()));
    ledger.is_some_and(|ledger| match File::open(ledger) {
        Ok(file) => file.try_lock_shared().is_ok(),
        Err(error) => error.kind() == ErrorKind::NotFound,
    })
}

/// Removes the containers, networks and volumes of one run, or else of every run that has ended.
pub async fn remove(run: Option<&str>, removed: &dyn Fn(String)) -> Result<()> {
    let docker = docker::connect().await?;
    // A container that was being created when its run was killed can appear after the listing.
    for _ in 1..ATTEMPTS {
        if sweep(&docker, run, removed).await.is_ok() {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    sweep(&docker, run, removed).await
}

async fn sweep(docker: &Docker, run: Option<&str>, removed: &dyn Fn(String)) -> Result<()> {
    let label = run.map_or(RUN.to_owned(), |run| format!("{RUN}={run}"));
    let filters = Some(HashMap::from([("label".to_owned(), vec![label])]));
    let is_due = |labels: Option<&Labels>| run.is_some() || labels.is_some_and(has_ended);
    let report = |what: String, outcome| match outcome {
        Ok(()) => {
            removed(what);
            Ok(())
        }
        Err(error) if docker::is_not_found(&error) => Ok(()),
        Err(error) => Err(anyhow::Error::new(error).context(format!("cannot remove {what}"))),
    };

    let listing = ListContainersOptions {
        all: true,
        filters: filters.clone(),
        ..Default::default()
    };
    let containers = docker.list_containers(Some(listing)).await?;
    let due = containers
        .into_iter()
        .filter(|container| is_due(container.labels.as_ref()));
    let removals = due.filter_map(|container| container.names?.pop()).map(async |name| {
        let (name, options) = (
            name.trim_start_matches('/'),
            RemoveContainerOptions {
                force: true,
                v: true,
                link: false,
            },
        );
        report(
            format!("the container {name}"),
            docker.remove_container(name, Some(options)).await,
        )
    });
    let mut outcomes = join_all(removals).await;

    let networks = docker
        .list_networks(Some(ListNetworksOptions {
            filters: filters.clone(),
        }))
        .await?;
    for name in networks
        .into_iter()
        .filter(|network| is_due(network.labels.as_ref()))
        .filter_map(|due| due.name)
    {
        outcomes.push(report(
            format!("the network {name}"),
            docker.remove_network(&name).await,
        ));
    }
    let volumes = docker
        .list_volumes(Some(ListVolumesOptions { filters }))
        .await?
        .volumes
        .unwrap_or_default();
    for volume in volumes.into_iter().filter(|volume| is_due(Some(&volume.labels))) {
        let outcome = docker.remove_volume(&volume.name, None::<RemoveVolumeOptions>).await;
        outcomes.push(report(format!("the volume {}", volume.name), outcome));
    }
    outcomes.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_has_ended_once_its_ledger_on_this_machine_is_unlocked_or_gone() {
        let ledger = tempfile::NamedTempFile::new().unwrap();
        let path = ledger.path().display().to_string();
        let labels = |machine: String| Labels::from([(MACHINE.into(), machine), (LEDGER.into(), path.clone())]);
        ledger.as_file().lock().unwrap();
        assert!(!has_ended(&labels(machine())));
        ledger.as_file().unlock().unwrap();
        assert!(has_ended(&labels(machine())));
        drop(ledger);
        assert!(has_ended(&labels(machine())));
        assert!(!has_ended(&labels(machine() + "-other")));
    }
}
