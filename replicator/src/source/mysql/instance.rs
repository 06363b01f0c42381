//! Keeps a session on one server. A load balancer can send connections to several, and a proxy single statements.

use serde::{Deserialize, Serialize};

use super::connect::Failure;
use crate::model::Error;

/// How many connections are opened to reach the session's server through a load balancer.
pub const MAX_CONNECT_ATTEMPTS: usize = 16;

/// MariaDB skips the comment, and has no UUID.
pub const INSTANCE_ID_SQL: &str =
    "CRC32(CONCAT_WS(':', @@GLOBAL.server_id, @@hostname, @@port, @@datadir /*!50700 , @@server_uuid */))";

/// Tells installations apart and survives a restart. It proves nothing about a server's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstanceId(pub u32);

impl InstanceId {
    /// An SQL condition that is true on this server, and on any other fails its statement by an overflow. Unlike a
    /// selected column, it also checks a statement that returns no rows.
    pub fn build_guard(self) -> String {
        format!("~0 + ({INSTANCE_ID_SQL} <> {}) > 0", self.0)
    }
}

pub fn is_guard_failure(failure: &Failure) -> bool {
    const VALUE_OUT_OF_RANGE: u16 = 1690;
    let Failure::Driver(mysql_async::Error::Server(error)) = failure else {
        return false;
    };
    error.code == VALUE_OUT_OF_RANGE && error.message.contains("@@hostname")
}

pub fn build_moved_error() -> Error {
    Error::retry("the source's address now leads to another server")
}

pub fn build_splitting_error() -> Error {
    Error::stop(
        "the source's address sends statements to more than one server, so a read could return outdated rows",
        "set `hostname` and `port` to one server, not to a proxy that splits reads from writes",
    )
}
