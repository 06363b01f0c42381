//! The MySQL error code and SQLSTATE that an FE sends with a message.

use crate::error::DorisError;

#[derive(Clone, Copy)]
pub struct ErrorCode {
    pub number: u16,
    pub state: &'static str,
}

impl ErrorCode {
    /// Doris 4.1 sends it for every failed statement but USE, where older releases have some specific codes.
    const UNKNOWN: Self = Self {
        number: 1105,
        state: "HY000",
    };

    /// The code of a failed login or USE.
    fn classify_session_error(error: &DorisError) -> Self {
        let message = &error.0;
        if message.starts_with("Unknown database") {
            Self {
                number: 1049,
                state: "42000",
            }
        } else if message.starts_with("Access denied") && message.contains(" to database ") {
            Self {
                number: 1044,
                state: "42000",
            }
        } else if message.starts_with("Access denied") {
            Self {
                number: 1045,
                state: "28000",
            }
        } else {
            Self::UNKNOWN
        }
    }
}

/// A failure as the MySQL protocol reports it.
pub struct CodedError {
    pub code: ErrorCode,
    pub error: DorisError,
}

impl CodedError {
    pub fn from_session_error(error: DorisError) -> Self {
        Self {
            code: ErrorCode::classify_session_error(&error),
            error,
        }
    }
}

impl From<DorisError> for CodedError {
    fn from(error: DorisError) -> Self {
        Self {
            code: ErrorCode::UNKNOWN,
            error,
        }
    }
}
