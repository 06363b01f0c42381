//! Facts about this machine.

use std::io;
use std::path::Path;

use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::{Uid, User};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

pub struct Host {
    pub cpu: String,
    pub cores: usize,
    pub memory_bytes: u64,
    pub os: String,
}

impl Host {
    pub fn describe() -> anyhow::Result<Self> {
        let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
        let system = System::new_with_specifics(wanted.with_memory(MemoryRefreshKind::nothing().with_ram()))?;
        Ok(Self {
            cpu: system
                .cpus()
                .first()
                .map_or_else(System::cpu_arch, |cpu| cpu.brand().trim().to_owned()),
            cores: std::thread::available_parallelism()?.get(),
            memory_bytes: system.total_memory(),
            os: System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.to_owned()),
        })
    }
}

/// The bytes that this process can use: the least of the machine's memory, its cgroup's and its address space.
pub fn read_memory_limit() -> u64 {
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let physical_bytes = System::new_with_specifics(memory).map(|system| {
        system
            .cgroup_limits()
            .map_or(system.total_memory(), |limits| limits.total_memory)
    });
    let address_space_bytes = getrlimit(Resource::RLIMIT_AS).map(|(soft_limit, _)| soft_limit);
    physical_bytes
        .unwrap_or(u64::MAX)
        .min(address_space_bytes.unwrap_or(u64::MAX))
}

/// The account that database servers run as when the harness is root, which they refuse to be.
#[derive(Clone, Copy, Debug)]
pub struct ServerUser {
    pub(super) uid: u32,
    pub(super) gid: u32,
}

impl ServerUser {
    pub fn if_root() -> anyhow::Result<Option<Self>> {
        if !Uid::effective().is_root() {
            return Ok(None);
        }
        let user =
            User::from_name("nobody")?.ok_or_else(|| anyhow::anyhow!("no `nobody` account to run servers as"))?;
        Ok(Some(Self {
            uid: user.uid.as_raw(),
            gid: user.gid.as_raw(),
        }))
    }

    pub fn give(self, path: &Path) -> io::Result<()> {
        std::os::unix::fs::chown(path, Some(self.uid), Some(self.gid))
    }
}
