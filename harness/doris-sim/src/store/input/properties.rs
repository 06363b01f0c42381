//! The named settings of a load: the headers of a Stream Load, or the properties of a statement.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use crate::error::{Outcome, doris_error, require};
use crate::http::Head;

const DEFAULT_TIMEOUT_S: u32 = 259_200;

pub trait LoadProperties {
    /// `name` is in lower case. An empty value counts as missing.
    fn get_text(&self, name: &str) -> Option<&str>;

    fn has_value(&self, name: &str, value: &str) -> bool {
        self.get_text(name).is_some_and(|text| text.eq_ignore_ascii_case(value))
    }

    fn parse_value<T: FromStr>(&self, name: &str) -> Outcome<Option<T>> {
        let parse = |text: &str| {
            text.to_lowercase()
                .parse()
                .map_err(|_| doris_error!("[INVALID_ARGUMENT]Invalid {name}: {text}"))
        };
        self.get_text(name).map(parse).transpose()
    }
}

impl LoadProperties for Head {
    fn get_text(&self, name: &str) -> Option<&str> {
        self.header(name)
    }
}

impl LoadProperties for BTreeMap<String, String> {
    fn get_text(&self, name: &str) -> Option<&str> {
        self.get(name).map(String::as_str).filter(|text| !text.is_empty())
    }
}

pub fn parse_timeout(head: &Head) -> Outcome<Duration> {
    let seconds = head.parse_value("timeout")?.unwrap_or(DEFAULT_TIMEOUT_S);
    require!(
        (1..=DEFAULT_TIMEOUT_S).contains(&seconds),
        "Invalid timeout: {seconds}. Timeout should between 1 and {DEFAULT_TIMEOUT_S} seconds"
    );
    Ok(Duration::from_secs(seconds.into()))
}
