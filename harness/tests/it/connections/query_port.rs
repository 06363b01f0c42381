//! Finding Doris's MySQL port, and telling it from the port of another server.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cdcbench::engine::Engine;
use serde_json::{Value, json};

use super::relay::{ANY_PORT, Relay, list_http_addresses};
use super::{assert_fails_with, create_fixture, expect_stop_at_start, replicate_exactly, run_command};
use crate::fixture::PipelineFixture;

const LISTING_PATH: &str = "/rest/v2/manager/node/frontends";
const SQL_PATH: &str = "/api/query/";
const DEFAULT_QUERY_PORT: u16 = 9030;

fn build_denial() -> Value {
    let cause = "Access denied; you need (at least one of) the Admin_priv privilege(s) for this operation";
    json!({"msg": "Unauthorized", "code": 401, "data": cause})
}

fn get_query_address(fixture: &PipelineFixture<'_>) -> SocketAddr {
    fixture.up.doris().frontends[0].query.to_string().parse().unwrap()
}

async fn intercept_frontend(
    fixture: &PipelineFixture<'_>,
    address: SocketAddr,
    respond: impl Fn(&str) -> Option<Value> + Send + Sync + 'static,
) -> Relay {
    Relay::intercept(
        address,
        list_http_addresses(fixture.up, "SHOW FRONTENDS").await[0],
        respond,
    )
    .await
}

/// A loopback address that no other test or process uses.
fn build_private_host(test_number: u8) -> Ipv4Addr {
    let [_, _, high, low] = std::process::id().to_be_bytes();
    Ipv4Addr::new(127, 100 + test_number, high, low)
}

/// A frontend that lists no port. Returns it with the address of the default port on its host.
async fn start_unlisted_frontend(fixture: &PipelineFixture<'_>, test_number: u8) -> (Relay, SocketAddr) {
    let host = build_private_host(test_number);
    let deny_listings = |head: &str| (head.contains(LISTING_PATH) || head.contains(SQL_PATH)).then(build_denial);
    let frontend = intercept_frontend(fixture, (host, 0).into(), deny_listings).await;
    fixture.configure("", &format!("fenodes: {}", frontend.address), "");
    (frontend, (host, DEFAULT_QUERY_PORT).into())
}

async fn expect_each_command_to_fail(fixture: &mut PipelineFixture<'_>, expected: &str) {
    assert_fails_with(&run_command(fixture, "verify", &["--recheck", "0s"]).await, expected);
    assert_fails_with(&run_command(fixture, "doctor", &[]).await, expected);
    expect_stop_at_start(fixture, &[expected, "`jdbc-url`"]).await;
    fixture.wait_for_query("SHOW TABLES", "").await;
}

#[tokio::test]
async fn the_documented_grants_suffice() {
    let mut fixture = create_fixture("port_grants").await;
    fixture
        .execute_on_doris("CREATE USER port_grants IDENTIFIED BY 'secret'")
        .await;
    let privileges = "SELECT_PRIV, LOAD_PRIV, ALTER_PRIV, CREATE_PRIV, DROP_PRIV";
    fixture
        .execute_on_doris(&format!("GRANT {privileges} ON port_grants.* TO port_grants"))
        .await;
    fixture.configure("", "username: port_grants\npassword: secret", "");

    run_command(&fixture, "doctor", &[]).await.exits(0);
    fixture.start(&[]);
    fixture.wait_for_rows("1,a").await;
    fixture
        .execute_on_source("ALTER TABLE t ADD w INT; TRUNCATE t; INSERT INTO t VALUES (2, 'b', 3)")
        .await;
    fixture.wait_for_rows("2,b,3").await;
    fixture.wait_until_exact().await;
}

#[tokio::test]
async fn sql_over_http_is_not_needed() {
    let mut fixture = create_fixture("port_listed").await;
    let frontend = intercept_frontend(&fixture, ANY_PORT, |head| head.contains(SQL_PATH).then(build_denial)).await;
    fixture.configure("", &format!("fenodes: {}", frontend.address), "");

    replicate_exactly(&mut fixture).await;
}

#[tokio::test]
async fn the_default_port_is_used_where_doris_lists_none() {
    let mut fixture = create_fixture("port_default").await;
    let (_frontend, default_address) = start_unlisted_frontend(&fixture, 1).await;
    let _query_port = Relay::forward(default_address, get_query_address(&fixture)).await;

    replicate_exactly(&mut fixture).await;
}

#[tokio::test]
async fn a_default_port_that_does_not_answer_is_a_stop_until_jdbc_url_names_one() {
    let mut fixture = create_fixture("port_unreachable").await;
    let (frontend, default_address) = start_unlisted_frontend(&fixture, 2).await;
    let _query_port = Relay::disconnect(default_address).await;
    expect_each_command_to_fail(&mut fixture, "does not answer").await;

    let options = format!(
        "fenodes: {}\njdbc-url: jdbc:mysql://{}",
        frontend.address,
        get_query_address(&fixture)
    );
    fixture.configure("", &options, "");
    replicate_exactly(&mut fixture).await;
}

#[tokio::test]
async fn a_mysql_server_at_the_default_port_is_a_stop() {
    let mut fixture = create_fixture("port_mysql").await;
    fixture
        .execute_on_doris("CREATE USER port_mysql IDENTIFIED BY 'secret'")
        .await;
    let create_user = "CREATE USER port_mysql@'%' IDENTIFIED BY 'secret', port_mysql@localhost IDENTIFIED BY 'secret'";
    fixture.execute_on_source(create_user).await;
    let (frontend, default_address) = start_unlisted_frontend(&fixture, 3).await;
    let source_address = fixture.up.server(Engine::Mariadb).address.to_string().parse().unwrap();
    let _query_port = Relay::forward(default_address, source_address).await;
    fixture.configure(
        "",
        &format!("fenodes: {}\nusername: port_mysql\npassword: secret", frontend.address),
        "",
    );

    expect_each_command_to_fail(&mut fixture, "the server is not Doris").await;
}

#[tokio::test]
async fn a_listed_port_that_leads_to_another_cluster_is_a_stop() {
    let mut fixture = create_fixture("port_other_cluster").await;
    let row = [
        "fe_other",
        "10.0.0.1",
        "8030",
        &get_query_address(&fixture).port().to_string(),
    ]
    .map(str::to_owned);
    let listing = json!({"code": 0, "data": {"columnNames": ["Name", "Host", "HttpPort", "QueryPort"], "rows": [row]}});
    let respond = move |head: &str| head.contains(LISTING_PATH).then(|| listing.clone());
    let frontend = intercept_frontend(&fixture, ANY_PORT, respond).await;
    fixture.configure("", &format!("fenodes: {}", frontend.address), "");

    expect_each_command_to_fail(&mut fixture, "is not the cluster of `fenodes`").await;

    let options = format!(
        "fenodes: {}\njdbc-url: jdbc:mysql://{}",
        frontend.address,
        get_query_address(&fixture)
    );
    fixture.configure("", &options, "");
    expect_each_command_to_fail(&mut fixture, "is not the cluster of `fenodes`").await;
}

#[tokio::test]
async fn the_default_port_is_not_used_when_fenodes_names_no_frontend() {
    let mut fixture = create_fixture("port_no_frontend").await;
    let host = build_private_host(4);
    let not_found = |_: &str| Some(json!({"code": 404, "msg": "Not Found"}));
    let other_server = intercept_frontend(&fixture, (host, 0).into(), not_found).await;
    let _query_port = Relay::forward((host, DEFAULT_QUERY_PORT).into(), get_query_address(&fixture)).await;
    fixture.configure("", &format!("fenodes: {}", other_server.address), "");

    expect_stop_at_start(&mut fixture, &["`fenodes` must name a frontend's `http_port`"]).await;
    fixture.wait_for_query("SHOW TABLES", "").await;
}

#[tokio::test]
async fn the_port_is_listed_once_for_all_tables_and_a_rejected_listing_is_repeated() {
    let mut fixture = create_fixture("port_many_tables").await;
    for index in 0..12 {
        fixture
            .execute_on_source(&format!("CREATE TABLE other_{index} (id INT PRIMARY KEY)"))
            .await;
    }
    let statement_count = Arc::new(AtomicUsize::new(0));
    let respond = {
        let statement_count = statement_count.clone();
        move |head: &str| {
            let is_first_statement = head.contains(SQL_PATH) && statement_count.fetch_add(1, Relaxed) == 0;
            let rejection = is_first_statement.then(|| json!({"code": 500, "data": "rejected from SQL submitter"}));
            rejection.or_else(|| head.contains(LISTING_PATH).then(build_denial))
        }
    };
    let frontend = intercept_frontend(&fixture, (build_private_host(5), 0).into(), respond).await;
    let query_address = get_query_address(&fixture);
    let _query_port = Relay::forward((frontend.address.ip(), query_address.port()).into(), query_address).await;
    fixture.configure("", &format!("fenodes: {}", frontend.address), "");

    fixture.start(&[]);
    fixture.wait_for_rows("1,a").await;

    assert_eq!(statement_count.load(Relaxed), 2);
}

#[tokio::test]
async fn statements_fail_over_to_the_next_address_of_jdbc_url() {
    let mut fixture = create_fixture("port_failover").await;
    let broken = Relay::disconnect(ANY_PORT).await;
    let first = Relay::forward(ANY_PORT, get_query_address(&fixture)).await;
    let second = Relay::forward(ANY_PORT, get_query_address(&fixture)).await;
    fixture.configure(
        "",
        &format!(
            "jdbc-url: jdbc:mysql://{},{},{}",
            broken.address, first.address, second.address
        ),
        "",
    );
    fixture.start(&[]);
    fixture.wait_for_rows("1,a").await;

    drop(first);
    fixture
        .execute_on_source("ALTER TABLE t ADD w INT; INSERT INTO t VALUES (2, 'b', 3)")
        .await;
    fixture.wait_for_rows("1,a,NULL 2,b,3").await;
}
