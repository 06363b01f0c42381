//! The proxies over real sockets, with the test playing both the pipeline and the servers.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::http::{Framing, Reader};
use super::*;

const LOAD: &str = "PUT /api/d/t/_stream_load HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 3\r\n\r\n";
const CONTINUE: &str = "HTTP/1.1 100 Continue\r\n\r\n";
const SUCCESS: &str = "HTTP/1.1 200 OK\r\nContent-Length: 20\r\n\r\n{\"Status\":\"Success\"}";

struct Server(TcpListener);

impl Server {
    async fn new() -> Self {
        Self(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap())
    }

    fn address(&self) -> Address {
        self.0.local_addr().unwrap().into()
    }

    /// An FE with both its ports at this server.
    fn to_frontend(&self) -> Frontend {
        Frontend {
            query: self.address(),
            http: self.address(),
        }
    }

    /// The pipeline's end and this server's end of a new connection through `front`.
    async fn connection(&self, front: &Address) -> (TcpStream, TcpStream) {
        (connect(front).await.unwrap(), self.0.accept().await.unwrap().0)
    }
}

fn links_to(server: &Server) -> Links {
    Links::start(Upstreams::new(
        Engine::Mariadb,
        server.address(),
        vec![server.to_frontend()],
    ))
    .unwrap()
}

async fn passes(text: &str, from: &mut TcpStream, to: &mut TcpStream) {
    from.write_all(text.as_bytes()).await.unwrap();
    assert_eq!(
        Reader::new(to).body(Framing::Length(text.len())).await.unwrap().content,
        text.as_bytes()
    );
}

async fn is_silent(stream: &mut TcpStream) -> bool {
    timeout(Duration::from_millis(50), stream.read_u8()).await.is_err()
}

async fn is_reset(stream: &mut TcpStream) -> bool {
    stream
        .read_u8()
        .await
        .is_err_and(|error| error.kind() == io::ErrorKind::ConnectionReset)
}

#[tokio::test]
async fn a_redirected_load_is_proxied_and_only_the_be_says_continue() {
    let (fe, be) = (Server::new().await, Server::new().await);
    let links = links_to(&fe);
    let (mut client, mut server) = fe.connection(&links.frontends()[0].http).await;
    passes(LOAD, &mut client, &mut server).await;
    let redirect = format!(
        "HTTP/1.1 307 X\r\nLocation: http://root:@{}/x?\r\nContent-Length: 0\r\n\r\n",
        be.address()
    );
    server.write_all(redirect.as_bytes()).await.unwrap();

    let reply = Reader::new(client).head().await.unwrap().unwrap();
    let front = links.backend(be.address()).unwrap();
    assert_eq!(reply.get("location").unwrap(), format!("http://root:@{front}/x?"));

    let (mut client, mut server) = be.connection(&front).await;
    for _ in 0..2 {
        passes(LOAD, &mut client, &mut server).await;
        assert!(is_silent(&mut client).await);
        passes(CONTINUE, &mut server, &mut client).await;
        passes("row", &mut client, &mut server).await;
        passes(SUCCESS, &mut server, &mut client).await;
    }
    assert_eq!(links.proxy.committed.borrow()["/api/d/t/_stream_load"], 2);
}

#[tokio::test]
async fn a_caught_reply_is_held_and_can_be_lost() {
    let (fe, be) = (Server::new().await, Server::new().await);
    let links = links_to(&fe);
    let caught = links.proxy.breakpoints.load_reply.arm();
    let (mut client, mut server) = be.connection(&links.backend(be.address()).unwrap()).await;
    passes(&format!("{LOAD}row"), &mut client, &mut server).await;
    server.write_all(SUCCESS.as_bytes()).await.unwrap();

    let caught = caught.await.unwrap();
    assert!(is_silent(&mut client).await);
    caught.reset();

    assert!(is_reset(&mut client).await);
}

#[tokio::test]
async fn a_late_body_reaches_the_be_after_the_pipeline_was_cut_off() {
    let (fe, be) = (Server::new().await, Server::new().await);
    let links = links_to(&fe);
    let late = links.proxy.breakpoints.load_body.arm();
    let (mut client, mut server) = be.connection(&links.backend(be.address()).unwrap()).await;
    passes(LOAD, &mut client, &mut server).await;
    passes(CONTINUE, &mut server, &mut client).await;
    client.write_all(b"row").await.unwrap();

    assert!(is_reset(&mut client).await);
    assert!(is_silent(&mut server).await);
    server.write_all(SUCCESS.as_bytes()).await.unwrap();
    late.await.unwrap().deliver().await.unwrap();

    assert_eq!(
        Reader::new(server).body(Framing::UntilClose).await.unwrap().content,
        b"row"
    );
}

#[tokio::test]
async fn a_stranded_pipeline_hears_nothing_while_the_source_sees_it_leave() {
    let source = Server::new().await;
    let links = links_to(&source);
    let (mut client, mut server) = source.connection(links.source()).await;

    assert_eq!(links.proxy.source.disconnect(DisconnectMode::Strand), 1);

    assert!(server.read_u8().await.is_err());
    assert!(is_silent(&mut client).await);
}

#[tokio::test]
async fn after_a_failover_the_same_address_leads_to_the_new_source() {
    let (old, new) = (Server::new().await, Server::new().await);
    let links = links_to(&old);
    let (mut client, _server) = old.connection(links.source()).await;

    links.proxy.repoint_source(new.address());
    links.proxy.source.disconnect(DisconnectMode::Reset);

    assert!(is_reset(&mut client).await);
    let (mut client, mut server) = new.connection(links.source()).await;
    passes("greeting", &mut server, &mut client).await;
}

#[tokio::test]
async fn an_added_frontend_takes_its_turn() {
    let (first, added) = (Server::new().await, Server::new().await);
    let links = links_to(&first);
    links.proxy.add_frontend(added.to_frontend());

    for fe in [&added, &first] {
        let (mut client, mut server) = fe.connection(&links.frontends()[0].http).await;
        passes("GET / HTTP/1.1\r\n\r\n", &mut client, &mut server).await;
        let (mut client, mut server) = fe.connection(&links.frontends()[0].query).await;
        passes("greeting", &mut server, &mut client).await;
    }
}

#[tokio::test]
async fn only_the_reply_to_a_schema_change_is_held_on_the_mysql_port() {
    let fe = Server::new().await;
    let links = links_to(&fe);
    let caught = links.proxy.breakpoints.ddl_reply.arm();
    let (mut client, mut server) = fe.connection(&links.frontends()[0].query).await;
    passes("\x14\0\0\0\x03SHOW CREATE TABLE t", &mut client, &mut server).await;
    passes("rows", &mut server, &mut client).await;
    // A client may write a packet's header apart from its body.
    passes("\x0d\0\0\0", &mut client, &mut server).await;
    passes("\x03DROP TABLE t", &mut client, &mut server).await;
    server.write_all(b"ok").await.unwrap();

    let caught = caught.await.unwrap();
    assert!(is_silent(&mut client).await);
    caught.reset();

    assert!(is_reset(&mut client).await);
}

#[tokio::test]
async fn a_fault_on_the_doris_link_covers_the_mysql_port() {
    let fe = Server::new().await;
    let links = links_to(&fe);
    let (mut client, mut server) = fe.connection(&links.frontends()[0].query).await;

    let black_hole = links.proxy.doris.impair(Impairment::BlackHole);
    client.write_all(b"q").await.unwrap();
    assert!(is_silent(&mut server).await);
    drop(black_hole);
    assert_eq!(server.read_u8().await.unwrap(), b'q');

    assert_eq!(links.proxy.doris.disconnect(DisconnectMode::Reset), 1);
    assert!(is_reset(&mut client).await);
}

#[tokio::test]
async fn tls_on_the_mysql_port_is_noticed() {
    let fe = Server::new().await;
    let links = links_to(&fe);
    let (mut client, mut server) = fe.connection(&links.frontends()[0].query).await;
    passes("greeting", &mut server, &mut client).await;
    assert!(links.proxy.sees_statements());

    passes("\x16\x03\x03\0\x7a\x02", &mut server, &mut client).await;

    assert!(!links.proxy.sees_statements());
}
