//! What a checkpoint proves without claims.

use cdcbench_replicator::source::{OpenRequest, Source};

use super::rig::{Rig, Version};

#[tokio::test]
async fn a_checkpoint_with_no_claims_proves_the_slot_and_the_publication_but_no_replica_identity() {
    let mut rig = Rig::start(Version::Installed).await;
    rig.run("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE)").await;
    let checkpoint = rig.follow(None).await.crash().await;
    // The comment that releases with state format 1 wrote.
    rig.run("COMMENT ON PUBLICATION s IS 'Managed by cdcbench replicate'")
        .await;

    let without_checkpoint = rig.source("").tear_down(OpenRequest::in_memory(None)).await.unwrap();
    let report = rig
        .source("")
        .tear_down(OpenRequest::in_memory(Some(checkpoint)))
        .await
        .unwrap();

    assert_eq!(
        without_checkpoint,
        ["left slot s: nothing shows that this pipeline made it"]
    );
    assert_eq!(
        report[..3],
        [
            "dropped slot s",
            "removed table public.t from publication s",
            "dropped publication s"
        ]
    );
    assert!(
        report[3].ends_with("it may have set REPLICA IDENTITY FULL on public.t"),
        "{report:?}"
    );
}
