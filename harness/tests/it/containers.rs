//! `--env containers` against a scripted engine. `ci/containers` runs it on a real one.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Finished, Folder, finish};

/// A folder with a socket that answers as a Docker engine would, and keeps the requests.
struct Engine {
    folder: Folder,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Engine {
    /// A request gets the answer whose key its first line holds, or else 404. An array under a `POST` is a stream.
    fn start(answers: Value) -> Self {
        let (folder, requests) = (Folder::new(), Arc::<Mutex<Vec<String>>>::default());
        let (listener, kept) = (
            UnixListener::bind(folder.path().join("engine")).unwrap(),
            requests.clone(),
        );
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(request) = head.first() else { continue };
                kept.lock().unwrap().push(request.clone());
                let (status, body) = answer(&answers, request);
                let length = body.len();
                let _ = write!(
                    stream,
                    "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
                );
            }
        });
        Self { folder, requests }
    }

    fn cdcbench(&self, arguments: &[&str]) -> Finished {
        at_socket(&self.folder, arguments)
    }
}

fn answer(answers: &Value, request: &str) -> (u16, String) {
    match answers
        .as_object()
        .unwrap()
        .iter()
        .find(|(key, _)| request.contains(key.as_str()))
    {
        Some((_, Value::Array(events))) if request.starts_with("POST") => {
            (200, events.iter().map(|event| format!("{event}\n")).collect())
        }
        Some((_, body)) => (200, body.to_string()),
        None if request.contains("/version") => (200, json!({"ApiVersion": "1.41"}).to_string()),
        None => (404, json!({"message": "not found"}).to_string()),
    }
}

fn at_socket(folder: &Folder, arguments: &[&str]) -> Finished {
    let mut command = folder.command(arguments);
    command
        .env("DOCKER_HOST", format!("unix://{}/engine", folder.path().display()))
        .env_remove("DOCKER_TLS_VERIFY");
    finish(command.env("XDG_STATE_HOME", folder.path()))
}

#[track_caller]
fn says(text: &str, parts: &[&str]) {
    parts
        .iter()
        .for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}

#[test]
fn without_an_engine_doctor_fails_and_a_run_is_inconclusive() {
    let folder = Folder::new();
    let doctor = at_socket(&folder, &["doctor", "--env", "containers"]);
    says(
        &doctor.exits(1).stdout,
        &["problem: no Docker engine answers", "DOCKER_HOST"],
    );
    let run = at_socket(&folder, &["run", "smoke", "--source", "mariadb", "--env", "containers"]);
    says(
        &(run.exits(3).stdout.clone() + &run.stderr),
        &["no Docker engine answers"],
    );
}

#[test]
fn doctor_finds_an_engine_too_small_for_the_limits() {
    let engine = Engine::start(json!({"/info": {"MemTotal": 1 << 30, "NCPU": 2, "MemoryLimit": false}}));
    engine.folder.write("c.yaml", "backend: {cpus: 3}");
    let doctor = engine.cdcbench(&["doctor", "--env", "containers:c.yaml"]);
    let findings = [
        "note: Docker has 1024 MiB of memory, and one source, FE and BE may take 10240",
        "note: Docker cannot limit memory",
        "problem: `backend.cpus` is 3, and Docker has 2",
        "note: the first run will pull apache/doris:be-",
    ];
    says(&doctor.exits(1).stdout, &findings);
}

#[test]
fn a_pull_shows_its_progress_and_why_it_failed() {
    let progress =
        json!({"id": "a", "status": "Downloading", "progressDetail": {"current": 1 << 20, "total": 5 << 20}});
    let engine = Engine::start(json!({"/images/create": [progress, {"errorDetail": {"message": "disk full"}}]}));
    let up = engine.cdcbench(&["up", "--env", "containers", "--source", "mariadb"]);
    says(
        &up.exits(3).stderr,
        &["downloading, 1 of 5 MiB", "cannot pull", "disk full"],
    );
}

#[test]
fn clean_removes_a_dead_run_and_leaves_a_live_one() {
    let state = Folder::new();
    let live = std::fs::File::open(state.write("live", "")).unwrap();
    live.lock().unwrap();
    let machine = sysinfo::System::host_name().unwrap();
    let container = |run: &str| {
        let labels =
            json!({"cdcbench.run": run, "cdcbench.machine": machine, "cdcbench.ledger": state.path().join(run)});
        json!({"Names": [format!("/{run}")], "Labels": labels})
    };
    let containers = [container("live"), container("dead")];
    let engine = Engine::start(json!({"/containers/json": containers, "DELETE": {}, "/networks": [], "/volumes": {}}));
    let clean = engine.cdcbench(&["clean", "--env", "containers"]);
    assert_eq!(clean.exits(0).stdout, "Removed the container dead\n");
    assert!(
        !engine
            .requests
            .lock()
            .unwrap()
            .iter()
            .any(|request| request.contains("/containers/live"))
    );
}

#[test]
fn a_scenario_that_needs_the_stand_in_is_refused_before_the_engine_is_asked() {
    let engine = Engine::start(json!({}));
    let run = engine.cdcbench(&[
        "run",
        "doris-backpressure",
        "--source",
        "mariadb",
        "--env",
        "containers",
    ]);
    run.exits(2);
    assert!(engine.requests.lock().unwrap().is_empty());
}
