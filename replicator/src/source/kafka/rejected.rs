//! A message that cannot be applied, as a stop or as a dead letter.

use serde_json::Value;

use super::format::{DecodeError, RawMessage};
use super::location::Location;
use crate::model::{Error, text};

/// A letter must fit a topic with default limits, even in base64. The rest is still in the topic that it names.
const MAX_COPIED_BYTES: usize = 256 << 10;
const DEAD_LETTER_FORMAT: u32 = 1;

pub struct RejectedMessage {
    error: DecodeError,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    is_truncated: bool,
}

impl RejectedMessage {
    pub fn new(message: RawMessage, error: DecodeError) -> Self {
        let copy = |bytes: &[u8]| bytes[..bytes.len().min(MAX_COPIED_BYTES)].to_vec();
        Self {
            error,
            key: message.key.map(copy),
            value: message.value.map(copy),
            is_truncated: message
                .key
                .iter()
                .chain(&message.value)
                .any(|bytes| bytes.len() > MAX_COPIED_BYTES),
        }
    }

    pub fn count_bytes(&self) -> usize {
        self.key.iter().chain(&self.value).map(Vec::len).sum()
    }

    pub fn into_error(self, location: Location) -> Error {
        let set_aside = "set `sink.dead-letter-file` or `sink.dead-letter-topic` to set such messages aside";
        let remedy = match self.error.remedy {
            Some(remedy) => format!("{remedy}, or {set_aside}"),
            None => set_aside.to_owned(),
        };
        Error::stop(
            format_args!("cannot apply the message at {location}: {}", self.error.cause),
            remedy,
        )
    }

    pub fn into_dead_letter(self, location: Location) -> Value {
        let mut letter = serde_json::json!({"format": DEAD_LETTER_FORMAT});
        location.to_owned_location().add_to_letter(&mut letter);
        letter["reason"] = self.error.cause.into();
        let key = self.key.map(|key| encode_member("key", key));
        let value = self.value.map(|value| encode_member("value", value));
        for (name, text) in key.into_iter().chain(value) {
            letter[name] = text;
        }
        if self.is_truncated {
            letter["truncated"] = true.into();
        }
        letter
    }
}

fn encode_member(name: &str, bytes: Vec<u8>) -> (String, Value) {
    match String::from_utf8(bytes) {
        Ok(text) => (name.to_owned(), text.into()),
        Err(error) => {
            let mut encoded = Vec::new();
            text::base64(&mut encoded, error.as_bytes());
            (format!("{name}_base64"), String::from_utf8_lossy(&encoded).into())
        }
    }
}
