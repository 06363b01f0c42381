//! What Doris asks of a machine.

use std::fs::read_to_string;

/// `None` where this system does not tell.
#[derive(Clone, Copy, Debug, Default)]
pub struct Kernel {
    pub max_map_count: Option<u64>,
    pub swaps: Option<bool>,
    /// Only for x86.
    pub has_avx2: Option<bool>,
}

impl Kernel {
    pub fn read() -> Self {
        let cpus = read_to_string("/proc/cpuinfo")
            .ok()
            .filter(|_| cfg!(target_arch = "x86_64"));
        Self {
            max_map_count: read_to_string("/proc/sys/vm/max_map_count")
                .ok()
                .and_then(|text| text.trim().parse().ok()),
            // The first line is a heading.
            swaps: read_to_string("/proc/swaps")
                .ok()
                .map(|table| table.lines().count() > 1),
            has_avx2: cpus.map(|cpus| cpus.split_whitespace().any(|flag| flag == "avx2")),
        }
    }
}
