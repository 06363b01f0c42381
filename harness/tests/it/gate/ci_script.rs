//! How `ci/gate/run` finds the baseline at the base commit.

use std::process::Command;

use crate::support::{Finished, Folder, finish};

fn run_shell(repository: &Folder, script: &str) {
    finish(Command::new("sh").args(["-ec", script]).current_dir(repository.path())).exits(0);
}

/// Commits the files that `setup_script` creates.
fn create_repository(setup_script: &str) -> Folder {
    let repository = Folder::new();
    // Stands in for cdcbench: prints the file that follows `--baseline`, and exits 0.
    repository.write("print-baseline", "#!/bin/sh\ncat \"$4\"\n");
    run_shell(&repository, setup_script);
    let commit = "chmod +x print-baseline && git init -q && git remote add origin . && git add . \
        && git -c user.name=ci -c user.email=ci@localhost commit -qm base";
    run_shell(&repository, commit);
    repository
}

fn run_script(repository: &Folder, file: &str, base: &str) -> Finished {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../ci/gate/run"));
    finish(
        script
            .args(["prod.yaml", file, base])
            .env("CDCBENCH", "./print-baseline")
            .current_dir(repository.path()),
    )
}

#[test]
fn a_base_that_gives_no_baseline_is_rejected_before_the_gate_starts() {
    let repository = create_repository(
        "touch pipeline.yaml; ln -s absent.yaml dangling.yaml; ln -s ../other.yaml outside.yaml
        ln -s loop.yaml loop.yaml",
    );

    for (file, base, expected) in [
        ("pipeline.yaml", "", "the base commit is empty"),
        ("pipeline.yaml", " ", "the base commit is empty"),
        (
            "pipeline.yaml",
            "no-such-branch",
            "'no-such-branch' is not in this repository",
        ),
        ("pipeline.yaml", &"0".repeat(40), "is not in this repository"),
        ("added.yaml", "HEAD", "added.yaml does not exist at the base commit"),
        ("dangling.yaml", "HEAD", "dangling.yaml is a symbolic link"),
        ("outside.yaml", "HEAD", "outside.yaml is a symbolic link"),
        ("loop.yaml", "HEAD", "loop.yaml is a symbolic link"),
    ] {
        let rejected = run_script(&repository, file, base);
        assert!(
            rejected.exits(2).stderr.contains(expected),
            "{base}: {}",
            rejected.stderr
        );
    }
}

#[test]
fn symbolic_links_are_followed_at_the_base_commit() {
    let repository = create_repository(
        "mkdir deploy v1 v2; echo old > v1/prod.yaml; echo new > v2/prod.yaml
        ln -s ../v1/prod.yaml deploy/pipeline.yaml; ln -s v1 current",
    );
    run_shell(&repository, "echo edited > v1/prod.yaml; rm current; ln -s v2 current");
    let absolute_path = repository.path().join("deploy/pipeline.yaml");

    for file in [
        "v1/prod.yaml",
        "deploy/pipeline.yaml",
        "current/prod.yaml",
        absolute_path.to_str().unwrap(),
    ] {
        assert_eq!(run_script(&repository, file, "HEAD").exits(0).stdout, "old\n", "{file}");
    }
}
