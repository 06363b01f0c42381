//! How FEs, BEs and the harness talk to the store: length-prefixed postcard frames over TCP.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::control_request::ControlRequest;
use crate::http::{Head, Response};
use crate::tls::TlsFiles;

const HEARTBEAT: Duration = Duration::from_millis(100);
const STORE_START_DEADLINE: Duration = Duration::from_secs(60);
const MAX_FRAME_BYTES: usize = 16 << 20;

/// A node's host with its edit-log or heartbeat port, as ALTER SYSTEM names it.
pub type NodeName = SocketAddr;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    Frontend,
    Backend,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Process {
    pub role: Role,
    pub name: NodeName,
    pub http_port: u16,
    pub query_port: Option<u16>,
    pub serves_https: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Protocol {
    Http,
    MySql,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Control(ControlRequest),
    /// Answered with `()`. The rest of the connection is heartbeats.
    Join(Process),
    /// Not answered. The rest of the connection is a client's own bytes.
    Relay {
        frontend: NodeName,
        protocol: Protocol,
        tls: Option<TlsFiles>,
    },
    /// Any request to a BE but a load. Answered with a [`Response`].
    Http {
        backend: NodeName,
        head: Head,
    },
    /// Answered with a [`Begun`].
    Begin {
        backend: NodeName,
        head: Head,
    },
    /// Ends the load begun on this connection; `None` if its body was cut short.
    /// Answered with the response for the client, if it is to get one.
    Finish(Option<Received>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Begun {
    Accepted {
        body: PathBuf,
    },
    Refused(Response),
    /// The answer was lost; begin again.
    Unanswered,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Received {
    pub bytes: u64,
    pub lines: u64,
}

pub fn frame(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; 4];
    postcard::to_extend(message, &mut frame).map_err(io::Error::other)?;
    let length = u32::try_from(frame.len() - 4).map_err(io::Error::other)?;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    Ok(frame)
}

/// Unbuffered, so that the stream can be handed on after any frame.
pub struct Link(pub TcpStream);

impl Link {
    pub fn open(store: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(store)?;
        stream.set_nodelay(true)?;
        Ok(Self(stream))
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.0.write_all(&frame(message)?)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut length = [0; 4];
        self.0.read_exact(&mut length)?;
        let length = u32::from_le_bytes(length) as usize;
        if length > MAX_FRAME_BYTES {
            return Err(io::Error::other("the peer does not speak doris-sim's store protocol"));
        }
        let mut frame = vec![0; length];
        self.0.read_exact(&mut frame)?;
        postcard::from_bytes(&frame).map_err(io::Error::other)
    }

    pub fn call<T: DeserializeOwned>(&mut self, request: &Request) -> io::Result<T> {
        self.send(request)?;
        self.receive()
    }

    /// Announces a node, waiting for a store that is still starting.
    pub fn join(store: SocketAddr, process: Process) -> io::Result<Self> {
        let deadline = Instant::now() + STORE_START_DEADLINE;
        loop {
            match Self::open(store) {
                Ok(mut link) => return link.call(&Request::Join(process)).map(|()| link),
                Err(_) if Instant::now() < deadline => thread::sleep(Duration::from_millis(10)),
                Err(error) => return Err(io::Error::other(format!("cannot reach the store at {store}: {error}"))),
            }
        }
    }

    /// Sends heartbeats for as long as the store takes them.
    pub fn beat(mut self) -> io::Result<()> {
        loop {
            self.send(&())
                .map_err(|error| io::Error::other(format!("lost the store: {error}")))?;
            thread::sleep(HEARTBEAT);
        }
    }
}

pub fn listen(address: impl Into<SocketAddr>) -> io::Result<TcpListener> {
    let address = address.into();
    TcpListener::bind(address)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}")))
}

/// Serves each connection on a thread of its own, in the background.
pub fn accept(listener: TcpListener, serve: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) {
    thread::spawn(move || {
        loop {
            let serve = serve.clone();
            let served = listener.accept().and_then(|(stream, _)| {
                thread::Builder::new().spawn(move || {
                    if let Err(error) = stream.set_nodelay(true).and_then(|()| serve(stream)) {
                        tracing::debug!("connection ended: {error}");
                    }
                })
            });
            if let Err(error) = served {
                tracing::warn!("cannot take a connection: {error}");
                thread::sleep(HEARTBEAT);
            }
        }
    });
}
