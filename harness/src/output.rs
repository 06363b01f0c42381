//! Applies the secret filter to standard error and to results. Logs pass through it in `process`.

use std::io::Stderr;

use cdcbench_pipeline_config::secret::{self, RedactingWriter};
use cdcbench_reports::Redactor;

/// Replaces the standard macro throughout this crate, so that no message can bypass the filter.
macro_rules! eprintln {
    ($($argument:tt)*) => {
        std::eprintln!("{}", cdcbench_pipeline_config::secret::redact(&format!($($argument)*)))
    };
}

pub(crate) const REDACTOR: Redactor = Redactor {
    redact_text: secret::redact,
    redact_setting: secret::redact_setting,
};

pub(crate) fn open_stderr() -> RedactingWriter<Stderr> {
    RedactingWriter::new(std::io::stderr())
}
