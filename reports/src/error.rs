//! Why saved results cannot be read or written.

use std::path::PathBuf;
use std::{fmt, io};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot write {}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("cannot read {}, which the --out directory of a run holds", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{}, line {line}: not as cdcbench wrote it", path.display())]
    Damaged {
        path: PathBuf,
        line: usize,
        source: serde_json::Error,
    },
    #[error("{} has format {found}, and this cdcbench reads formats 1 to {newest}", path.display())]
    Format { path: PathBuf, found: u32, newest: u32 },
    #[error("{} would be replaced, and is not as cdcbench wrote it; move it, or use another directory", path.display())]
    ForeignFile { path: PathBuf },
    #[error("{} is in use by another cdcbench command; name another --out", path.display())]
    InUse { path: PathBuf },
    #[error("{} holds the results of `{author}`, which `{command}` would replace; name another --out", path.display())]
    OtherCommand {
        path: PathBuf,
        author: Command,
        command: Command,
    },
}

/// A command that has an output directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Run,
    Gate,
    Capacity,
    Tune,
}

impl fmt::Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Run => "run",
            Self::Gate => "gate",
            Self::Capacity => "capacity",
            Self::Tune => "tune",
        })
    }
}
