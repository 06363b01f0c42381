//! A proxy that greets with a version of its own, as ProxySQL does.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use cdcbench::engine::Engine::Mariadb;
use cdcbench_checker::{Endpoint, Options, Plan, Report, Verdict, compare};

use super::{Database, RUNTIME, assert_verdict};

const HEADER_LENGTH: usize = 4;

struct GreetingProxy {
    endpoint: Endpoint,
    client_bytes: Arc<Mutex<Vec<u8>>>,
}

impl GreetingProxy {
    fn start(mut endpoint: Endpoint) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server_address = endpoint.address.to_string();
        endpoint.address.port = listener.local_addr().unwrap().port();
        let client_bytes = Arc::new(Mutex::new(Vec::new()));
        let record = Arc::clone(&client_bytes);
        thread::spawn(move || {
            for client in listener.incoming() {
                let server = TcpStream::connect(&server_address).unwrap();
                let record = Arc::clone(&record);
                thread::spawn(move || relay_connection(client?, server, &record));
            }
        });
        Self { endpoint, client_bytes }
    }
}

fn relay_connection(mut client: TcpStream, mut server: TcpStream, record: &Mutex<Vec<u8>>) -> std::io::Result<()> {
    client.write_all(&rewrite_greeting(&mut server)?)?;
    let mut reply_reader = server.try_clone()?;
    let mut reply_writer = client.try_clone()?;
    thread::spawn(move || std::io::copy(&mut reply_reader, &mut reply_writer));
    let mut buffer = [0; 4096];
    while let length @ 1.. = client.read(&mut buffer)? {
        record.lock().unwrap().extend_from_slice(&buffer[..length]);
        server.write_all(&buffer[..length])?;
    }
    server.shutdown(Shutdown::Both)
}

/// The greeting is the protocol's number, then the version up to a NUL.
fn rewrite_greeting(server: &mut TcpStream) -> std::io::Result<Vec<u8>> {
    let mut header = [0; HEADER_LENGTH];
    server.read_exact(&mut header)?;
    let mut payload = vec![0; u32::from_le_bytes(header) as usize];
    server.read_exact(&mut payload)?;
    let version_end = payload.iter().position(|byte| *byte == 0).unwrap();
    payload.splice(1..version_end, *b"8.0.11");
    Ok([&(payload.len() as u32).to_le_bytes()[..], &payload].concat())
}

fn compare_databases(source: &Endpoint, target: &Endpoint) -> Report {
    RUNTIME.block_on(compare(
        &Plan::databases(source, target).unwrap(),
        source,
        target,
        &Options::default(),
    ))
}

#[test]
fn mariadb_json_columns_are_recognised_behind_a_proxy() {
    let source = Database::on(Mariadb, "proxied_json")
        .with(r#"CREATE TABLE t (id INT PRIMARY KEY, doc JSON); INSERT INTO t VALUES (1, '{"a": 1}')"#);
    let target = Database::on_sim("proxied_json").with_table("t", "id INT, doc STRING", "id", r#"(1, '{"a":1}')"#);
    let proxy = GreetingProxy::start(source.endpoint());

    assert_verdict(&compare_databases(&proxy.endpoint, &target.endpoint()), Verdict::Pass);
}

#[test]
fn doris_is_recognised_behind_a_proxy_and_read_without_version_caches() {
    let source = Database::on(Mariadb, "proxied_doris")
        .with("CREATE TABLE t (id INT PRIMARY KEY, v DOUBLE); INSERT INTO t VALUES (1, 0.5)");
    let target = Database::on_sim("proxied_doris").with_table("t", "id INT, v DOUBLE", "id", "(1, 0.5)");
    let proxy = GreetingProxy::start(target.url.replace("doris://", "mysql://").parse().unwrap());

    assert_verdict(&compare_databases(&source.endpoint(), &proxy.endpoint), Verdict::Pass);
    let statements = String::from_utf8_lossy(&proxy.client_bytes.lock().unwrap()).into_owned();
    for variable in [
        "cloud_partition_version_cache_ttl_ms",
        "cloud_table_version_cache_ttl_ms",
    ] {
        assert!(statements.contains(&format!("SET {variable} = 0")), "{variable}");
    }
}
