//! An FE: a relay to the store, there to be killed and paused.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;
use std::thread;

use crate::rpc::{self, Link, NodeName, Process, Protocol, Request, Role};
use crate::tls::TlsFiles;
use crate::{FrontendArgs, NodeArgs};

pub fn serve(args: FrontendArgs) -> io::Result<()> {
    let tls = TlsFiles::from_args(&args.node)?;
    let FrontendArgs {
        node: NodeArgs {
            store, host, http_port, ..
        },
        query_port,
        edit_log_port,
    } = args;
    let name = NodeName::new(host, edit_log_port);
    let listeners = [
        (Protocol::Http, rpc::listen((host, http_port))?),
        (Protocol::MySql, rpc::listen((host, query_port))?),
    ];
    let presence = Link::join(
        store,
        Process {
            role: Role::Frontend,
            name,
            http_port,
            query_port: Some(query_port),
            serves_https: tls.is_some(),
        },
    )?;
    for (protocol, listener) in listeners {
        let request = Arc::new(Request::Relay {
            frontend: name,
            protocol,
            tls: tls.clone(),
        });
        rpc::accept(listener, move |client| relay(&client, store, &request));
    }
    presence.beat()
}

fn relay(client: &TcpStream, store: SocketAddr, request: &Request) -> io::Result<()> {
    let mut link = Link::open(store)?;
    link.send(request)?;
    thread::scope(|scope| {
        scope.spawn(|| pump(client, &link.0));
        pump(&link.0, client);
    });
    Ok(())
}

fn pump(mut from: &TcpStream, mut to: &TcpStream) {
    let mut buffer = vec![0; 128 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    // The other side may be gone already.
    _ = to.shutdown(Shutdown::Write);
}
