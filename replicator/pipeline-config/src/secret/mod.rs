//! The one definition of a secret, and the one filter that removes secrets from output.
//!
//! Code that learns a secret [`register`]s it for the whole process. Output passes through [`redact`] or a
//! [`RedactingWriter`], which mask every registered secret and every credential that is recognizable by its syntax.

mod detect;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::BTreeSet;
use std::ops::Range;

use parking_lot::RwLock;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

pub use self::detect::{is_secret_key, may_contain_secret};
pub use self::writer::RedactingWriter;
use crate::units::parse_flag;
use crate::variables::is_variable_reference;

pub const MASK: &str = "******";

/// A shorter secret is masked only as a whole word, since it also occurs inside ordinary words and numbers.
const MIN_SUBSTRING_BYTES: usize = 8;
/// The characters that most URL libraries encode.
const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Every spelling of every registered secret.
static SPELLINGS: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());

/// Makes [`redact`] mask `secret` from now on: as it is, percent-encoded, and escaped for JSON.
pub fn register(secret: &str) {
    let secret = secret.trim();
    if secret.is_empty() {
        return;
    }
    let json_string = serde_json::Value::from(secret).to_string();
    let mut spellings = SPELLINGS.write();
    spellings.insert(secret.to_owned());
    spellings.insert(json_string[1..json_string.len() - 1].to_owned());
    spellings.insert(utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string());
    spellings.insert(utf8_percent_encode(secret, URL_RESERVED).to_string());
    // Logs are filtered line by line, and a private key has many lines.
    let long_lines = secret
        .lines()
        .map(str::trim)
        .filter(|line| line.len() >= MIN_SUBSTRING_BYTES);
    spellings.extend(long_lines.map(str::to_owned));
}

/// Registers `value` if `key` names a secret, and the credentials inside `value` in any case.
pub fn register_setting(key: &str, value: &str) {
    if is_secret_key(key) && can_be_secret(value) {
        register(value);
    }
    for range in detect::find_credentials(value.as_bytes()) {
        let credential = &value[range];
        if can_be_secret(credential) {
            register(credential);
            register(&percent_decode_str(credential).decode_utf8_lossy());
        }
    }
}

/// False for a `${NAME}` reference, and for the value of a switch such as `use_password: true`.
fn can_be_secret(value: &str) -> bool {
    let is_switch = parse_flag(value).is_ok() || matches!(value, "0" | "1");
    !is_switch && !is_variable_reference(value)
}

/// Registers the secrets among this process's environment variables, which its child processes inherit.
pub fn register_environment() {
    for (name, value) in std::env::vars_os() {
        let is_working_directory = name == "PWD" || name == "OLDPWD";
        if !is_working_directory {
            register_setting(&name.to_string_lossy(), &value.to_string_lossy());
        }
    }
}

/// The value of a setting as it may be shown. A `${NAME}` reference is not secret.
pub fn redact_setting(key: &str, value: &str) -> String {
    if is_secret_key(key) && !is_variable_reference(value) {
        MASK.to_owned()
    } else {
        redact(value)
    }
}

/// `text` with every secret replaced by [`MASK`].
pub fn redact(text: &str) -> String {
    String::from_utf8_lossy(&redact_bytes(text.as_bytes())).into_owned()
}

fn redact_bytes(text: &[u8]) -> Vec<u8> {
    let mut ranges = find_registered_secrets(text);
    ranges.extend(detect::find_credentials(text));
    ranges.sort_by_key(|range| range.start);

    let mut redacted = Vec::with_capacity(text.len());
    let mut offset = 0;
    for range in ranges {
        let overlaps_previous = range.start < offset;
        if !overlaps_previous {
            redacted.extend_from_slice(&text[offset..range.start]);
            redacted.extend_from_slice(MASK.as_bytes());
        }
        offset = offset.max(range.end);
    }
    redacted.extend_from_slice(&text[offset..]);
    redacted
}

fn find_registered_secrets(text: &[u8]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for spelling in SPELLINGS.read().iter() {
        for start in memchr::memmem::find_iter(text, spelling) {
            let range = start..start + spelling.len();
            if spelling.len() >= MIN_SUBSTRING_BYTES || is_whole_word(text, &range) {
                ranges.push(range);
            }
        }
    }
    ranges
}

fn is_whole_word(text: &[u8], range: &Range<usize>) -> bool {
    let is_word_byte = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let previous_byte = text[..range.start].last();
    let next_byte = text.get(range.end);
    !previous_byte.is_some_and(is_word_byte) && !next_byte.is_some_and(is_word_byte)
}
