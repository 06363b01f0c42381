//! Errors and notes from reading a pipeline file.

use std::fmt;
use std::path::{Path, PathBuf};

/// The similarity, from 0 to 1, above which a name is suggested for a misspelled one.
const MIN_SIMILARITY: f64 = 0.7;
/// The similarity given to a name that contains the misspelled one.
const SUBSTRING_SIMILARITY: f64 = 0.85;

/// An error in a pipeline file. The message never contains a secret.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {message}", file.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct ConfigError {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub message: String,
}

/// A [`ConfigError`] without its file.
#[derive(Debug)]
pub struct ParseError {
    pub line: usize,
    pub message: String,
}

impl ParseError {
    pub fn at(line: usize, message: impl Into<String>) -> Self {
        Self {
            line,
            message: message.into(),
        }
    }

    pub fn with_file(self, file: &Path) -> ConfigError {
        ConfigError {
            file: file.to_owned(),
            line: Some(self.line),
            message: self.message,
        }
    }
}

pub type ParseResult<T> = Result<T, ParseError>;

/// An option that is accepted and has no effect.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IgnoredOption {
    pub block: String,
    pub key: String,
    pub line: usize,
    pub reason: &'static str,
}

impl fmt::Display for IgnoredOption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "`{}` in `{}` (line {}) is ignored: {}",
            self.key, self.block, self.line, self.reason
        )
    }
}

/// The candidate most similar to `word`, if any is similar enough.
pub fn find_nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (compute_similarity(&word, &candidate.to_lowercase()), candidate))
        .filter(|(similarity, _)| *similarity > MIN_SIMILARITY)
        .max_by(|(left, _), (right, _)| left.total_cmp(right))
        .map(|(_, candidate)| candidate)
}

fn compute_similarity(word: &str, candidate: &str) -> f64 {
    let similarity = strsim::jaro_winkler(word, candidate);
    let is_substring = word.len() > 3 && candidate.contains(word);
    if is_substring {
        similarity.max(SUBSTRING_SIMILARITY)
    } else {
        similarity
    }
}
