//! Findings about the machine that is to run the servers.

use anyhow::Result;
use testcontainers::bollard::models::SystemInfo;

use super::Finding;
use crate::engine::Engine;
use crate::env::Choice;
use crate::env::containers::docker::{self, Publishing};
use crate::env::containers::{Kind, Settings};
use crate::process::{Host, Kernel};

/// A source with its buffers, doris-sim and a pipeline.
const LOCAL_MEMORY: u64 = 3 << 30;
const DORIS_MAP_COUNT: u64 = 2_000_000;

pub async fn check(env: &Choice) -> Result<Vec<Finding>> {
    match env {
        Choice::Containers(settings) => containers(settings).await,
        _ => Ok(local_memory(Host::describe()?.memory_bytes).into_iter().collect()),
    }
}

fn local_memory(bytes: u64) -> Option<Finding> {
    let text = format!(
        "this machine has {} MiB of memory, and large runs need {}; use --scale",
        bytes >> 20,
        LOCAL_MEMORY >> 20
    );
    (bytes < LOCAL_MEMORY).then(|| Finding::note(text))
}

async fn containers(settings: &Settings) -> Result<Vec<Finding>> {
    let reach = async { anyhow::Ok((Publishing::find(settings)?, docker::connect().await?)) };
    let (publishing, docker) = match reach.await {
        Ok(reached) => reached,
        Err(error) => return Ok(vec![Finding::problem(format!("{error:#}"))]),
    };
    let mut findings = engine(&docker.info().await?, settings);
    for image in settings.kinds(&[]).into_iter().map(|kind| settings.shape(kind).image) {
        if docker::inspect(&docker, &image).await?.is_none() {
            findings.push(Finding::note(format!(
                "the first run will pull {image}; `docker pull {image}` does it now"
            )));
        }
    }
    if !settings.has_store() && publishing.is_here() {
        findings.extend(kernel_for_doris(Kernel::read()));
    }
    Ok(findings)
}

fn engine(info: &SystemInfo, settings: &Settings) -> Vec<Finding> {
    let (mut findings, sources) = (Vec::new(), Engine::ALL);
    let mib = |kind: Kind| settings.shape(kind).memory_bytes >> 20;
    let largest_source = sources.into_iter().map(Kind::Source).map(mib).max().unwrap_or(0);
    let wanted = largest_source + settings.kinds(&[]).into_iter().map(mib).sum::<u64>();
    if let Some(has) = info
        .mem_total
        .map(|bytes| bytes as u64 >> 20)
        .filter(|has| *has < wanted)
    {
        findings.push(Finding::note(format!(
            "Docker has {has} MiB of memory, and one source, FE and BE may take {wanted}; \
             give it more, or lower `memory` in `--env containers:FILE`"
        )));
    }
    if info.memory_limit == Some(false) {
        findings.push(Finding::note(
            "Docker cannot limit memory here; enable the kernel's memory cgroup",
        ));
    }
    for kind in settings.kinds(&sources) {
        if let Some((cpus, has)) = settings
            .shape(kind)
            .cpus
            .zip(info.ncpu)
            .filter(|(cpus, has)| *cpus > *has as f64)
        {
            findings.push(Finding::problem(format!(
                "`{}.cpus` is {cpus}, and Docker has {has}; lower it",
                kind.key()
            )));
        }
    }
    findings
}

fn kernel_for_doris(kernel: Kernel) -> Vec<Finding> {
    let few_maps = kernel
        .max_map_count
        .filter(|count| *count < DORIS_MAP_COUNT)
        .map(|count| {
            Finding::note(format!(
                "vm.max_map_count is {count}, and a BE under load can run out; \
             `sudo sysctl -w vm.max_map_count={DORIS_MAP_COUNT}`"
            ))
        });
    let swap = (kernel.swaps == Some(true))
        .then(|| Finding::note("swap is on, which Doris asks not to have and which blurs latency; `sudo swapoff -a`"));
    let no_avx2 = (kernel.has_avx2 == Some(false)).then(|| {
        Finding::problem("the CPU lacks AVX2, which the official BE needs; use another machine, or a build without it")
    });
    [few_maps, swap, no_avx2].into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::super::Gravity;
    use super::*;

    const SUITABLE: Kernel = Kernel {
        max_map_count: Some(DORIS_MAP_COUNT),
        swaps: Some(false),
        has_avx2: Some(true),
    };

    #[test]
    fn little_memory_is_noted() {
        assert!(local_memory(1 << 30).unwrap().text.contains("1024 MiB"));
        assert_eq!(local_memory(8 << 30), None);
    }

    #[test]
    fn each_kernel_setting_that_doris_minds_has_its_finding() {
        assert_eq!(kernel_for_doris(SUITABLE), []);
        assert_eq!(kernel_for_doris(Kernel::default()), []);
        for (kernel, gravity, words) in [
            (
                Kernel {
                    max_map_count: Some(65_530),
                    ..SUITABLE
                },
                Gravity::Note,
                "vm.max_map_count is 65530",
            ),
            (
                Kernel {
                    swaps: Some(true),
                    ..SUITABLE
                },
                Gravity::Note,
                "swapoff",
            ),
            (
                Kernel {
                    has_avx2: Some(false),
                    ..SUITABLE
                },
                Gravity::Problem,
                "AVX2",
            ),
        ] {
            let found = kernel_for_doris(kernel);
            assert!(
                found.len() == 1 && found[0].gravity == gravity && found[0].text.contains(words),
                "{found:?}"
            );
        }
    }
}
