//! Finds the block of an option, and normalizes its value.

pub use cdcbench_pipeline_config::keys::Connector;
use cdcbench_pipeline_config::keys::{Section, ValueType};
use cdcbench_pipeline_config::units;
use serde_json::Value;

use crate::database::{Engine, Protocol};
use crate::input::BadInput;

impl From<Engine> for Connector {
    fn from(engine: Engine) -> Self {
        match engine.get_dialect().protocol {
            Protocol::Mysql => Self::Mysql,
            Protocol::Postgres => Self::Postgres,
        }
    }
}

/// A section that holds options, and not a list of rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Block {
    Pipeline,
    Source,
    Sink,
}

impl Block {
    pub(super) const ALL: [Self; 3] = [Self::Pipeline, Self::Source, Self::Sink];

    pub(super) fn section(self) -> Section {
        match self {
            Self::Pipeline => Section::Pipeline,
            Self::Source => Section::Source,
            Self::Sink => Section::Sink,
        }
    }

    pub(super) fn name(self) -> &'static str {
        self.section().name()
    }

    /// An option's block and its key there. `key` may start with the block's name.
    pub(super) fn locate(key: &str) -> Option<(Self, &str)> {
        let strip_block_name = |block: Self| Some((block, key.strip_prefix(block.name())?.strip_prefix('.')?));
        let unqualified = Self::ALL.into_iter().map(|block| (block, key));
        let qualified = Self::ALL.into_iter().filter_map(strip_block_name);
        unqualified
            .chain(qualified)
            .find(|(block, key)| block.get_value_type(key).is_some())
    }

    /// The type of `key` for either connector, or `None` if it is unknown.
    pub(super) fn get_value_type(self, key: &str) -> Option<ValueType> {
        self.section().get_value_type(key, None)
    }
}

/// The value, spelled so that every pipeline reads it alike. An error does not quote `text`.
pub(super) fn normalize_value(value_type: ValueType, text: &str) -> Result<Value, String> {
    let trimmed = text.trim();
    match value_type {
        ValueType::Connection | ValueType::Text => Ok(text.into()),
        ValueType::Definitions => Err("expected a list of definitions".into()),
        ValueType::List => Ok(units::split_items(trimmed.trim_matches(['[', ']'])).collect()),
        _ if trimmed.contains("${") => Ok(trimmed.into()),
        ValueType::Flag => units::parse_flag(trimmed).map(Value::from),
        ValueType::Count => match units::parse_number(trimmed, 0..=u64::MAX) {
            Ok(count) => Ok(count.into()),
            Err(_) => Err("expected a whole number".into()),
        },
        ValueType::Size => units::parse_size(trimmed).map(Value::from),
        ValueType::Duration => normalize_duration(trimmed).map(Value::from),
        ValueType::Choice(names) => {
            let choices: Vec<_> = names.iter().map(|name| (*name, *name)).collect();
            units::parse_choice(trimmed, &choices).map(Value::from)
        }
    }
}

/// As [`normalize_value`], except that a duration or size that Flink CDC would reject stays as typed. A run must not
/// pass on a repaired copy of a file that cannot be deployed.
pub(super) fn normalize_file_value(value_type: ValueType, text: &str) -> Result<Value, String> {
    let normalized = normalize_value(value_type, text)?;
    let unit = text
        .trim()
        .trim_start_matches(|c: char| c.is_ascii_digit())
        .trim_start();
    let is_rejected_by_flink = match value_type {
        ValueType::Duration => !unit.chars().all(char::is_alphabetic),
        // Its Doris sink takes only a plain number of bytes.
        ValueType::Size => !unit.is_empty(),
        _ => false,
    };
    Ok(if is_rejected_by_flink {
        text.trim().into()
    } else {
        normalized
    })
}

/// A number of bytes. To Flink, `mb` and `m` are powers of two.
pub fn flink_size(text: &str) -> Result<u64, BadInput> {
    match units::parse_size(text.trim()) {
        Ok(bytes) => Ok(bytes as u64),
        Err(cause) => Err(BadInput(format!("`{text}` is not valid: {cause}"))),
    }
}

/// Spells a duration as Flink reads it: a whole number with one unit.
pub(super) fn normalize_duration(text: &str) -> Result<String, String> {
    let milliseconds = units::parse_duration(text)?.as_millis();
    Ok(if milliseconds % 1000 == 0 {
        format!("{}s", milliseconds / 1000)
    } else {
        format!("{milliseconds}ms")
    })
}
