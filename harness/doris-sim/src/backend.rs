//! A BE: begins a load on its headers, receives the body into a file, and asks the store to commit it.
//!
//! Each step is this process's own doing, so a paused BE holds its load and commits it late.

use std::fs::File;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::http::{Connection, Head, Response};
use crate::rpc::{self, Begun, Link, NodeName, Process, Received, Request, Role};
use crate::tls::{Stream, TlsFiles};
use crate::{BackendArgs, NodeArgs, lock};

const BEGIN_RETRY_DELAY: Duration = Duration::from_millis(500);

struct Backend {
    name: NodeName,
    store: SocketAddr,
    tls: Option<TlsFiles>,
    idle: Mutex<Vec<Link>>,
}

pub fn serve(args: BackendArgs) -> io::Result<()> {
    let tls = TlsFiles::from_args(&args.node)?;
    let BackendArgs {
        node: NodeArgs {
            store, host, http_port, ..
        },
        heartbeat_port,
    } = args;
    let name = NodeName::new(host, heartbeat_port);
    let listener = rpc::listen((host, http_port))?;
    let presence = Link::join(
        store,
        Process {
            role: Role::Backend,
            name,
            http_port,
            query_port: None,
            serves_https: tls.is_some(),
        },
    )?;
    let backend = Arc::new(Backend {
        name,
        store,
        tls,
        idle: Mutex::default(),
    });
    rpc::accept(listener, move |client| backend.converse(client));
    presence.beat()
}

impl Backend {
    fn converse(&self, client: TcpStream) -> io::Result<()> {
        let mut client = Connection::new(Stream::accept(client, self.tls.as_ref())?);
        while let Some(head) = client.next()? {
            let idle = lock(&self.idle).pop();
            let mut link = idle.map_or_else(|| Link::open(self.store), Ok)?;
            let response = match head.load_target() {
                Some(_) => self.load(&mut client, &head, &mut link)?,
                None => Some(link.call(&Request::Http {
                    backend: self.name,
                    head,
                })?),
            };
            lock(&self.idle).push(link);
            let Some(response) = response else { break };
            client.reply(&response)?;
        }
        Ok(())
    }

    fn load(&self, client: &mut Connection, head: &Head, link: &mut Link) -> io::Result<Option<Response>> {
        let begin = Request::Begin {
            backend: self.name,
            head: head.clone(),
        };
        let body = loop {
            match link.call(&begin)? {
                Begun::Accepted { body } => break body,
                Begun::Refused(response) => return Ok(Some(response)),
                Begun::Unanswered => std::thread::sleep(BEGIN_RETRY_DELAY),
            }
        };
        let received = receive(client, head, &body)
            .inspect_err(|error| tracing::warn!("a load's body did not reach {}: {error}", body.display()));
        link.call(&Request::Finish(received.ok()))
    }
}

/// Lines are counted here, while the bytes are in cache, so that a spooled body need not be read again.
fn receive(client: &mut Connection, head: &Head, path: &Path) -> io::Result<Received> {
    let mut file = File::create(path)?;
    let mut received = Received::default();
    let mut line_open = false;
    client.read_body(head, &mut |piece| {
        received.bytes += piece.len() as u64;
        received.lines += memchr::memchr_iter(b'\n', piece).count() as u64;
        line_open = !piece.ends_with(b"\n");
        file.write_all(piece)
    })?;
    received.lines += u64::from(line_open);
    Ok(received)
}
