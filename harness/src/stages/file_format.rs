//! How `doctor` and `--config` read a file in a tool's own format.

use crate::input::BadInput;

pub(super) struct FileFormat {
    /// Whether the text is meant to be in this format, even if it is not valid.
    pub recognizes: fn(&str) -> bool,
    /// Takes the text, and contacts no server. Fails if the text cannot be read.
    pub find_mistakes: fn(&str) -> Result<Vec<Mistake>, BadInput>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    pub severity: Severity,
    /// What the file has, what follows from that, and the fix.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It may be intended, or matters only in a case that the file does not show.
    Note,
    /// The tool rejects the file, ignores a part of it, or delivers wrong rows.
    Problem,
}

impl Mistake {
    pub(super) fn problem(text: impl Into<String>) -> Self {
        Self {
            severity: Severity::Problem,
            text: text.into(),
        }
    }

    pub(super) fn note(text: impl Into<String>) -> Self {
        Self {
            severity: Severity::Note,
            text: text.into(),
        }
    }
}
