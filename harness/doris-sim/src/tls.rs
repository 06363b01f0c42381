//! The server side of TLS, for HTTPS and for the MySQL port.

use std::fmt::Display;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection};
use serde::{Deserialize, Serialize};

use crate::NodeArgs;

/// A node's PEM files. They are read for each connection, so a renewed certificate needs no restart.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TlsFiles {
    certificate: PathBuf,
    key: PathBuf,
}

impl TlsFiles {
    /// Fails if the files cannot be used.
    pub fn from_args(args: &NodeArgs) -> io::Result<Option<Self>> {
        let (Some(certificate), Some(key)) = (&args.tls_certificate, &args.tls_key) else {
            return Ok(None);
        };
        let files = Self {
            certificate: std::path::absolute(certificate)?,
            key: std::path::absolute(key)?,
        };
        files.load_config()?;
        Ok(Some(files))
    }

    fn load_config(&self) -> io::Result<ServerConfig> {
        let chain = CertificateDer::pem_file_iter(&self.certificate)
            .and_then(Iterator::collect)
            .map_err(|error| build_file_error(&self.certificate, error))?;
        let key = PrivateKeyDer::from_pem_file(&self.key).map_err(|error| build_file_error(&self.key, error))?;
        #[expect(deprecated, reason = "the other provider needs a far larger C build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .map_err(|error| build_file_error(&self.certificate, error))
    }
}

fn build_file_error(path: &Path, cause: impl Display) -> io::Error {
    io::Error::other(format!("cannot use {} for TLS: {cause}", path.display()))
}

/// A client's connection, plain or encrypted.
pub struct Stream {
    pub socket: TcpStream,
    session: Option<Box<ServerConnection>>,
}

impl Stream {
    /// With `tls`, the connection is encrypted from its first byte.
    pub fn accept(socket: TcpStream, tls: Option<&TlsFiles>) -> io::Result<Self> {
        let mut stream = Self { socket, session: None };
        if let Some(files) = tls {
            stream.start_tls(files, &[])?;
        }
        Ok(stream)
    }

    /// `read_ahead` is the start of the handshake, if a buffer has already taken it from the socket.
    pub fn start_tls(&mut self, files: &TlsFiles, mut read_ahead: &[u8]) -> io::Result<()> {
        let mut session = ServerConnection::new(Arc::new(files.load_config()?)).map_err(io::Error::other)?;
        while !read_ahead.is_empty() {
            session.read_tls(&mut read_ahead)?;
            session.process_new_packets().map_err(io::Error::other)?;
        }
        self.session = Some(Box::new(session));
        Ok(())
    }

    /// Tells the client that nothing more will be sent.
    pub fn close_output(&mut self) -> io::Result<()> {
        if let Some(session) = &mut self.session {
            session.send_close_notify();
            while session.wants_write() {
                session.write_tls(&mut self.socket)?;
            }
        }
        self.socket.shutdown(Shutdown::Write)
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.session.as_deref_mut() {
            Some(session) => rustls::Stream::new(session, &mut self.socket).read(buffer),
            None => self.socket.read(buffer),
        }
    }
}

impl Write for Stream {
    /// Like a socket, it keeps nothing back for [`Self::flush`].
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(session) = self.session.as_deref_mut() else {
            return self.socket.write(bytes);
        };
        let mut encrypted = rustls::Stream::new(session, &mut self.socket);
        let length = encrypted.write(bytes)?;
        encrypted.flush()?;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
