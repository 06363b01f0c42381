//! MySQL's compressed transactions, and events that span several protocol frames.

use cdcbench::engine::Engine;

use super::TABLE_SQL;
use crate::fixture::PipelineFixture;
use crate::support::{SourceKind, Up};

const TRANSACTION_MIB: u64 = 128;

fn read_peak_memory_mib(pipeline: &PipelineFixture) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", pipeline.get_process().id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim().trim_end_matches(" kB").parse::<u64>().unwrap() / 1024
}

#[tokio::test]
async fn compressed_transaction_does_not_have_to_fit_in_memory() {
    let up = Up::start_private(SourceKind::Mysql);
    let setup_sql = format!("{TABLE_SQL}; CREATE DATABASE other; CREATE TABLE other.bulk (b LONGBLOB) ENGINE = InnoDB");
    let mut pipeline = PipelineFixture::create_on(&up, Engine::Mysql, "shop", &setup_sql).await;
    pipeline.start_until_exact(&[]).await;
    let baseline_mib = read_peak_memory_mib(&pipeline);

    // Encrypted bytes do not compress, so the event itself is as large as the transaction.
    let values = [
        "REPEAT('x', 1 << 18)",
        "AES_ENCRYPT(REPEAT('x', 1 << 18), n, REPEAT('i', 16))",
    ];
    let row_count = TRANSACTION_MIB * 4;
    for (index, value) in values.into_iter().enumerate() {
        let sql = format!(
            "SET binlog_transaction_compression = ON, block_encryption_mode = 'aes-128-cbc'; \
             BEGIN; UPDATE t SET a = {index} + 10 WHERE id = 1; \
             INSERT INTO other.bulk WITH RECURSIVE numbers (n) AS \
             (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {row_count}) SELECT {value} FROM numbers; \
             UPDATE t SET a = {index} + 20 WHERE id = 2; COMMIT"
        );
        pipeline.execute_on_source(&sql).await;
        pipeline.wait_for_rows(&format!("1,1{index} 2,2{index}")).await;
    }

    let peak_mib = read_peak_memory_mib(&pipeline);
    println!("peak RSS: {baseline_mib} MiB before, {peak_mib} MiB after");
    assert!(
        peak_mib < baseline_mib + TRANSACTION_MIB / 4,
        "{baseline_mib} MiB grew to {peak_mib} MiB"
    );

    let sql = "SET binlog_transaction_compression = OFF; \
               INSERT INTO other.bulk VALUES (REPEAT('x', 40 << 20)); DELETE FROM t WHERE id = 1";
    pipeline.execute_on_source(sql).await;
    pipeline.wait_for_rows("2,21").await;
}
