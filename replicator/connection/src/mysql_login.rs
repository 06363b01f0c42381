//! The login of the MySQL protocol, with `mysql_native_password` or `caching_sha2_password`, for the clients that
//! speak the protocol themselves. It does no I/O: the caller passes packets in and out, and starts TLS when asked.

use mysql_common::constants::CapabilityFlags;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest};
use mysql_common::proto::MySerialize;

use crate::{Tls, TlsError, TlsMode};

const CLIENT_CAPABILITIES: CapabilityFlags = CapabilityFlags::CLIENT_LONG_PASSWORD
    .union(CapabilityFlags::CLIENT_PROTOCOL_41)
    .union(CapabilityFlags::CLIENT_TRANSACTIONS)
    .union(CapabilityFlags::CLIENT_SECURE_CONNECTION)
    .union(CapabilityFlags::CLIENT_PLUGIN_AUTH);
const MAX_PACKET_BYTES: u32 = 1 << 30;
const UTF8MB4_COLLATION_ID: u8 = 45;
const NONCE_BYTES: usize = 20;
/// Assumed if the greeting's version does not parse. It selects utf8mb4 for the session.
const DEFAULT_SERVER_VERSION: (u16, u16, u16) = (5, 7, 0);

const OK_MARKER: u8 = 0x00;
const MORE_DATA_MARKER: u8 = 0x01;
const PLUGIN_SWITCH_MARKER: u8 = 0xFE;
const PUBLIC_KEY_REQUEST: u8 = 2;
const PASSWORD_IS_CACHED: u8 = 3;
const PASSWORD_IS_REQUIRED: u8 = 4;

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("the account logs in with {0}, which is not supported")]
    UnsupportedPlugin(String),
    #[error("the server sent an unexpected packet during the login")]
    UnexpectedPacket(Vec<u8>),
}

/// What the client does after a packet from the server.
pub enum LoginStep {
    /// Send this packet, then receive the next.
    Send(Vec<u8>),
    Receive,
    Done,
}

pub struct Login<'a> {
    greeting: HandshakePacket<'static>,
    capabilities: CapabilityFlags,
    password: &'a str,
    nonce: [u8; NONCE_BYTES],
}

impl<'a> Login<'a> {
    /// `greeting_packet` is the first packet that the server sends.
    pub fn new(greeting_packet: &[u8], tls: &Tls, password: &'a str) -> Result<Self, LoginError> {
        let reject = || LoginError::UnexpectedPacket(greeting_packet.to_vec());
        let greeting: HandshakePacket = ParseBuf(greeting_packet).parse(()).map_err(|_| reject())?;
        let nonce = *greeting.nonce().first_chunk().ok_or_else(reject)?;
        let mut capabilities = CLIENT_CAPABILITIES & greeting.capabilities();
        let is_tls_offered = greeting.capabilities().contains(CapabilityFlags::CLIENT_SSL);
        if is_tls_offered && tls.mode != TlsMode::Disabled {
            capabilities |= CapabilityFlags::CLIENT_SSL;
        } else if tls.is_required() {
            return Err(TlsError::NotOffered.into());
        }
        Ok(Self {
            greeting: greeting.into_owned(),
            capabilities,
            password,
            nonce,
        })
    }

    fn is_encrypted(&self) -> bool {
        self.capabilities.contains(CapabilityFlags::CLIENT_SSL)
    }

    /// If this gives a packet, the caller must send it and start TLS before anything else, since the password may
    /// then be sent as it is.
    pub fn build_tls_request(&self) -> Option<Vec<u8>> {
        let request = SslRequest::new(self.capabilities, MAX_PACKET_BYTES, UTF8MB4_COLLATION_ID);
        self.is_encrypted().then(|| serialize(&request))
    }

    /// The answer to the greeting.
    pub fn build_response(&self, user: &str) -> Vec<u8> {
        let plugin = match self.greeting.auth_plugin() {
            Some(AuthPlugin::CachingSha2Password) => AuthPlugin::CachingSha2Password,
            _ => AuthPlugin::MysqlNativePassword,
        };
        let response = HandshakeResponse::new(
            Some(self.compute_scramble(&plugin)),
            self.greeting.server_version_parsed().unwrap_or(DEFAULT_SERVER_VERSION),
            Some(user.as_bytes()),
            None::<&[u8]>,
            Some(plugin),
            self.capabilities,
            None,
            MAX_PACKET_BYTES,
        );
        serialize(&response)
    }

    /// Takes each packet that follows the response, apart from an error packet, which the caller reports.
    pub fn handle_packet(&mut self, packet: &[u8]) -> Result<LoginStep, LoginError> {
        let reject = || LoginError::UnexpectedPacket(packet.to_vec());
        let answer = match packet {
            [OK_MARKER, ..] => return Ok(LoginStep::Done),
            [MORE_DATA_MARKER, PASSWORD_IS_CACHED] => return Ok(LoginStep::Receive),
            [PLUGIN_SWITCH_MARKER, ..] => {
                let request: AuthSwitchRequest = ParseBuf(packet).parse(()).map_err(|_| reject())?;
                let plugin = request.auth_plugin();
                check_plugin(&plugin)?;
                self.nonce = *request.plugin_data().first_chunk().ok_or_else(reject)?;
                self.compute_scramble(&plugin)
            }
            [MORE_DATA_MARKER, PASSWORD_IS_REQUIRED] if self.is_encrypted() => self.terminate_password().collect(),
            [MORE_DATA_MARKER, PASSWORD_IS_REQUIRED] => vec![PUBLIC_KEY_REQUEST],
            [MORE_DATA_MARKER, public_key @ ..] if public_key.starts_with(b"-----BEGIN") => {
                self.encrypt_password(public_key)
            }
            _ => return Err(reject()),
        };
        Ok(LoginStep::Send(answer))
    }

    /// Empty for an empty password.
    fn compute_scramble(&self, plugin: &AuthPlugin) -> Vec<u8> {
        plugin
            .gen_data(Some(self.password), &self.nonce)
            .map(|scramble| scramble.to_vec())
            .unwrap_or_default()
    }

    fn terminate_password(&self) -> impl Iterator<Item = u8> {
        self.password.bytes().chain([0])
    }

    /// Outside TLS the password is encrypted with the server's RSA key.
    fn encrypt_password(&self, public_key: &[u8]) -> Vec<u8> {
        let masked = self
            .terminate_password()
            .zip(self.nonce.iter().cycle())
            .map(|(byte, mask)| byte ^ mask);
        mysql_common::crypto::encrypt(&masked.collect::<Vec<_>>(), public_key)
    }
}

fn check_plugin(plugin: &AuthPlugin) -> Result<(), LoginError> {
    match plugin {
        AuthPlugin::MysqlNativePassword | AuthPlugin::CachingSha2Password => Ok(()),
        _ => Err(LoginError::UnsupportedPlugin(
            String::from_utf8_lossy(plugin.as_bytes()).into_owned(),
        )),
    }
}

fn serialize(packet: &impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}
