//! Identifies a transaction by what every replica logs alike. A GTID does not: unrelated MariaDB servers use the same
//! ones, and so does any server after a reset or a restore.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::binlog::{Event, Group};

/// Less than the smallest `binlog_row_event_max_size`, so it does not matter where a server splits row events.
const HASHED_ROW_BYTES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// In microseconds since 1970, by the clock of the server that first ran the transaction.
    time_us: u64,
    /// None where the bytes depend on the settings of the server that logged them.
    content_hash: Option<u64>,
}

impl Fingerprint {
    /// The fingerprint of `group` is the first that one of its events yields, from its GTID event on.
    #[inline]
    pub fn compute(group: &Group, event: &Event, logged_at_ms: i64) -> Option<Self> {
        if group.original_commit_us > 0 {
            return Some(Self {
                time_us: group.original_commit_us,
                content_hash: None,
            });
        }
        let content_hash = match event {
            _ if group.is_void => return None,
            Event::Rows(rows) => rows
                .get_full_images()
                .map(|bytes| xxh3_64(&bytes[..bytes.len().min(HASHED_ROW_BYTES)])),
            Event::Query(query) if *query.sql == *b"BEGIN" => return None,
            Event::Query(_) if group.is_transaction => None,
            Event::Query(query) => Some(hash_statement(&query.sql)),
            _ => return None,
        };
        Some(Self {
            time_us: logged_at_ms.unsigned_abs() * 1000,
            content_hash,
        })
    }

    pub fn matches(&self, other: &Self) -> bool {
        let hashes = self.content_hash.zip(other.content_hash);
        self.time_us == other.time_us && hashes.is_none_or(|(ours, theirs)| ours == theirs)
    }
}

/// Leaves out the keywords that a replica adds to make a statement repeatable.
fn hash_statement(sql: &[u8]) -> u64 {
    const ADDED_KEYWORDS: [&[u8]; 4] = [b"IF", b"EXISTS", b"OR", b"REPLACE"];
    let mut hasher = Xxh3::new();
    for word in sql
        .split(u8::is_ascii_whitespace)
        .filter(|word| !ADDED_KEYWORDS.contains(word))
    {
        hasher.update(word);
    }
    hasher.digest()
}
