//! The format number with which a log or a result starts.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::Error;

/// The version of every file that this crate writes.
pub const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub format: u32,
}

impl Header {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json.trim_start_matches('\u{feff}'))
    }
}

/// Rejects JSON whose `format` this version does not read, before the rest of it can be misread.
pub(crate) fn check_format(path: &Path, json: &str) -> Result<(), Error> {
    match Header::parse(json) {
        Ok(Header { format: 1..=FORMAT }) => Ok(()),
        Ok(Header { format }) => Err(Error::Format {
            path: path.to_owned(),
            found: format,
            newest: FORMAT,
        }),
        Err(source) => Err(Error::Damaged {
            path: path.to_owned(),
            line: source.line().max(1),
            source,
        }),
    }
}
