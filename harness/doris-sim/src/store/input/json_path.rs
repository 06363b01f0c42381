//! The paths of `jsonpaths` and `json_root`, and a JSON value that is parsed only as deep as paths reach.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::error::{DorisError, Outcome, doris_error};

/// Has no steps for `$`.
pub struct JsonPath(Vec<Step>);

/// `key` or `key[index]`.
struct Step {
    key: String,
    index: Option<usize>,
}

impl JsonPath {
    /// Parses a JSON array of paths.
    pub fn parse_list(text: &str) -> Outcome<Vec<Self>> {
        let paths: Vec<String> = serde_json::from_str(text).map_err(|_| build_invalid_path_error(text))?;
        paths.iter().map(|path| Self::parse(path)).collect()
    }

    pub fn parse(path: &str) -> Outcome<Self> {
        if matches!(path, "$" | "$.") {
            return Ok(Self(Vec::new()));
        }
        if path.contains("[*]") || path.contains('\\') {
            return Err(DorisError::not_implemented(format_args!(
                "a wildcard or an escape in the JSON path {path}"
            )));
        }
        let segments = path.strip_prefix("$.").map(split_segments);
        let steps = segments.and_then(|segments| segments.iter().map(|segment| parse_step(segment)).collect());
        steps.map(Self).ok_or_else(|| build_invalid_path_error(path))
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }
}

fn build_invalid_path_error(path: &str) -> DorisError {
    doris_error!("[INVALID_JSON_PATH]Invalid json path: {path}")
}

/// Splits at the dots outside double quotes, and removes the quotes.
fn split_segments(path: &str) -> Vec<String> {
    let mut segments = Vec::new();
    let mut segment = String::new();
    let mut is_quoted = false;
    for character in path.chars() {
        match character {
            '"' => is_quoted = !is_quoted,
            '.' if !is_quoted => segments.push(std::mem::take(&mut segment)),
            other => segment.push(other),
        }
    }
    segments.push(segment);
    segments
}

fn parse_step(segment: &str) -> Option<Step> {
    let (key, index) = match segment.split_once('[') {
        Some((key, subscript)) => (key, Some(subscript.strip_suffix(']')?.parse().ok()?)),
        None => (segment, None),
    };
    let key = key.to_owned();
    Some(Step { key, index })
}

pub struct JsonValue<'a> {
    pub text: &'a str,
    members: OnceCell<BTreeMap<String, JsonValue<'a>>>,
    elements: OnceCell<Vec<JsonValue<'a>>>,
}

impl<'a> JsonValue<'a> {
    /// `None` if `text` is malformed.
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        serde_json::from_slice(text).ok().map(Self::new)
    }

    fn new(raw: &'a RawValue) -> Self {
        Self {
            text: raw.get(),
            members: OnceCell::new(),
            elements: OnceCell::new(),
        }
    }

    pub fn find_path(&self, path: &JsonPath) -> Option<&Self> {
        path.0.iter().try_fold(self, |parent, step| {
            let member = parent.get_members().get(&step.key)?;
            step.index
                .map_or(Some(member), |index| member.get_elements().get(index))
        })
    }

    /// Empty unless this is an object.
    fn get_members(&self) -> &BTreeMap<String, Self> {
        self.members.get_or_init(|| {
            let members: BTreeMap<String, &'a RawValue> = serde_json::from_str(self.text).unwrap_or_default();
            members.into_iter().map(|(key, raw)| (key, Self::new(raw))).collect()
        })
    }

    /// Empty unless this is an array.
    pub fn get_elements(&self) -> &[Self] {
        self.elements.get_or_init(|| {
            let elements: Vec<&'a RawValue> = serde_json::from_str(self.text).unwrap_or_default();
            elements.into_iter().map(Self::new).collect()
        })
    }
}
