//! Errors that go back to a client. Clients of Doris match them by their text.

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct DorisError(pub String);

pub type Outcome<T> = Result<T, DorisError>;

impl DorisError {
    /// For what Doris can do and the stand-in cannot.
    pub fn not_implemented(what: impl std::fmt::Display) -> Self {
        Self(format!("{what} is not implemented in doris-sim"))
    }

    /// With the prefix that an FE adds.
    pub fn detailed(&self) -> String {
        format!("errCode = 2, detailMessage = {self}")
    }

    /// With the prefix that a BE adds to an FE's error.
    pub fn relayed(self) -> Self {
        Self(format!("[ANALYSIS_ERROR]TStatus: {}", self.detailed()))
    }
}

impl From<std::io::Error> for DorisError {
    fn from(error: std::io::Error) -> Self {
        Self(format!("[IO_ERROR]{error}"))
    }
}

impl From<fjall::Error> for DorisError {
    fn from(error: fjall::Error) -> Self {
        Self(format!("[IO_ERROR]{error}"))
    }
}

impl From<serde_json::Error> for DorisError {
    fn from(error: serde_json::Error) -> Self {
        Self(format!("[INTERNAL_ERROR]{error}"))
    }
}

macro_rules! doris_error {
    ($($text:tt)*) => { $crate::error::DorisError(format!($($text)*)) };
}

/// Returns a [`DorisError`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($text:tt)*) => {
        match $condition {
            true => {}
            false => return Err($crate::error::DorisError(format!($($text)*))),
        }
    };
}

pub(crate) use {doris_error, require};
