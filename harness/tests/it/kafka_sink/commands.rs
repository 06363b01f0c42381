//! The other commands that read a pipeline file with a Kafka sink.

use super::capture_fixture::CaptureFixture;
use crate::fixture::{PipelineFixture, run_to_exit};

#[tokio::test]
async fn each_command_works_or_says_why_it_cannot() {
    let mut fixture = CaptureFixture::create("sink_commands", "CREATE TABLE t (id INT PRIMARY KEY)", "").await;
    let run_command =
        async |fixture: &CaptureFixture, arguments: &[&str]| run_to_exit(fixture.directory.command(arguments)).await;

    let plan = fixture.run(&["--plan"]).await;
    assert!(plan.exits(0).stdout.contains("topic sink_commands.t will be created"));
    assert!(fixture.read_messages().await.is_empty());
    run_command(&fixture, &["doctor", "pipeline.yaml"]).await.exits(0);
    let profile = run_command(
        &fixture,
        &["profile", "pipeline.yaml", "--for", "1s", "--out", "p.yaml"],
    )
    .await;
    assert!(profile.exits(3).stderr.contains("nothing was written"));
    let verify = run_command(&fixture, &["verify", "pipeline.yaml"]).await;
    assert!(verify.exits(2).stderr.contains("Kafka"), "{}", verify.stderr);

    fixture.configure("scan.startup.mode: snapshot", "", "");
    fixture.run(&[]).await.exits(0);
    assert_eq!(fixture.read_messages().await.pop().unwrap().kind, "copy-end");
    run_command(&fixture, &["teardown", "pipeline.yaml"]).await.exits(0);

    PipelineFixture::configure(&fixture, "", "", "");
    fixture.start(&[]);
    fixture.expect_stop(&["the state of a pipeline into Kafka"]).await;
}
