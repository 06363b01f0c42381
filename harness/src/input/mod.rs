//! Reads the user's files, and points at mistakes in them.

mod forms;
mod units;
mod yaml;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use cdcbench_pipeline_config::ParseError;
pub use forms::{OneOrMany, Scalar, from_text, keyword};
pub use units::{Size, Span};
pub use yaml::{parse_yaml, read_yaml};

const MOST_LISTED: usize = 24;
const MAX_FILE_BYTES: u64 = 16 << 20;

/// A mistake in the user's arguments or files. Any command that meets one exits with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

impl BadInput {
    pub fn new(message: impl std::fmt::Display) -> Self {
        Self(message.to_string())
    }

    /// `origin` names the file that has the error.
    pub fn from_parse_error(error: ParseError, origin: &str) -> Self {
        Self::new(error.with_file(Path::new(origin)))
    }

    /// An unknown name, with the known one that it may be a slip for, or else all of them if they are few.
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<_> = known.into_iter().collect();
        let hint = match nearest(name, &known) {
            Some(close) => format!("; the nearest is `{close}`"),
            None if (1..=MOST_LISTED).contains(&known.len()) => format!("; expected one of {}", known.join(", ")),
            None => String::new(),
        };
        Self(format!("unknown {what} `{name}`{hint}"))
    }
}

/// The candidate that is spelled most like `word`, unless none is much like it.
fn nearest<'a>(word: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    let likeness = |candidate: &str| {
        strsim::normalized_damerau_levenshtein(&word, candidate) + strsim::jaro_winkler(&word, candidate)
    };
    let best = candidates
        .iter()
        .copied()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(best) >= 1.0 || best.contains(&word)).then_some(best)
}

/// A UTF-8 file's text, without its byte-order mark.
pub fn read_text(path: &Path) -> Result<String, BadInput> {
    let bad = |cause: &dyn std::fmt::Display| BadInput(format!("{}: {cause}", path.display()));
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|e| bad(&e))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(bad(&format_args!(
            "larger than the limit of {} MiB",
            MAX_FILE_BYTES >> 20
        )));
    }
    let text = String::from_utf8(bytes).map_err(|e| bad(&format_args!("not UTF-8 ({e}); save it as UTF-8")))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_slip_gets_a_suggestion() {
        let message = |name| BadInput::unknown("value", name, ["mysql", "postgres"]).0;
        assert_eq!(
            message("Postgress"),
            "unknown value `Postgress`; the nearest is `postgres`"
        );
        assert_eq!(
            message("oracle"),
            "unknown value `oracle`; expected one of mysql, postgres"
        );
    }
}
