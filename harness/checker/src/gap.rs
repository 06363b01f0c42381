//! What a comparison could not decide.

use std::fmt::{self, Display};

use serde::Serialize;

use crate::escape_controls;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum GapKind {
    /// A connection or a query failed.
    Unread,
    /// Rows differed, and reading them again did not decide whether they were only late.
    Unsettled,
    /// Rows differ where the expected value is not certain.
    Ambiguous,
    /// The expected values of a column, or the rows of a filter, cannot be computed.
    Incomputable,
    /// The target has a table or column that the plan could feed, and the account sees no source for it.
    NoSource,
    /// The account may not read a table or column.
    Hidden,
    /// An entry of `tables`, or the source's database, has no table that the account sees.
    NoMatch,
    /// Nothing tells whether the source ever held some target rows.
    UnknownHistory,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NotCompared {
    pub kind: GapKind,
    /// A server, table or column.
    pub what: String,
    pub why: String,
    /// The name by which [`crate::Options::allowed_names`] accepts it, if that is possible.
    pub allow_name: Option<String>,
}

impl NotCompared {
    pub(crate) fn new(kind: GapKind, what: impl Display, why: impl Display) -> Self {
        Self {
            kind,
            what: what.to_string(),
            why: why.to_string(),
            allow_name: None,
        }
    }

    /// A gap that is allowed by the `name` of the table or column that it is about.
    pub(crate) fn about_object(kind: GapKind, name: impl Display, why: impl Display) -> Self {
        Self::new(kind, &name, why).with_allow_name(name)
    }

    /// Commas are escaped too, since they separate the items of `--allow`.
    pub(crate) fn with_allow_name(self, name: impl Display) -> Self {
        let allow_name = escape_controls(&name.to_string()).replace(',', r"\u{2c}");
        Self {
            allow_name: Some(allow_name),
            ..self
        }
    }

    /// Whether no progress of the pipeline can clear it.
    pub fn is_permanent(&self) -> bool {
        !matches!(self.kind, GapKind::Unread | GapKind::Unsettled | GapKind::Ambiguous)
    }
}

impl Display for NotCompared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.what, self.why)?;
        match &self.allow_name {
            Some(name) => write!(f, "; to accept that, allow `{name}`"),
            None => Ok(()),
        }
    }
}
