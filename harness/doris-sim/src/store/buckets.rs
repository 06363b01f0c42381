//! The bucket count of a table with `BUCKETS AUTO`.

use crate::error::{Outcome, doris_error, require};

pub const SIZE_ESTIMATE_PROPERTY: &str = "estimate_partition_size";
const BUCKETS_WITHOUT_ESTIMATE: u64 = 10;
const MAX_AUTO_BUCKETS: u64 = 128;
const COMPRESSION_RATIO: u64 = 5;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// Doris also limits the count by the BEs' disks, which doris-sim does not have.
pub fn count_auto_buckets(size_estimate: Option<&str>) -> Outcome<u64> {
    let Some(size_estimate) = size_estimate else {
        return Ok(BUCKETS_WITHOUT_ESTIMATE);
    };
    let stored_bytes = parse_data_volume(size_estimate)? / COMPRESSION_RATIO;
    Ok(if stored_bytes <= 100 * MIB {
        1
    } else {
        stored_bytes.div_ceil(GIB).clamp(2, MAX_AUTO_BUCKETS)
    })
}

/// The bytes in a size such as `10G` or `512mb`.
fn parse_data_volume(text: &str) -> Outcome<u64> {
    let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let count: u64 = digits
        .parse()
        .map_err(|_| doris_error!("invalid data volume expression:{text}"))?;
    require!(count > 0, "Data volume must larger than 0");
    let shift = match unit.to_uppercase().as_str() {
        "" | "B" => 0,
        "K" | "KB" => 10,
        "M" | "MB" => 20,
        "G" | "GB" => 30,
        "T" | "TB" => 40,
        "P" | "PB" => 50,
        _ => return Err(doris_error!("invalid unit:{unit}")),
    };
    Ok(count.saturating_mul(1 << shift))
}
