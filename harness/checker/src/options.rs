//! How a comparison is run.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use crate::{InputError, Loss, TableName};

#[derive(Clone)]
pub struct Options {
    /// Losses that are reported without failing, beside [`Loss::ZeroDate`].
    pub allow: Vec<Loss>,
    /// Tables, columns and patterns that may go uncompared. See [`crate::NotCompared::allow_name`].
    pub allowed_names: Vec<String>,
    /// The start of every database name, which `allowed_names` leave out.
    pub database_prefix: String,
    /// Reads differing rows again until none has come right for this long. Zero takes the first reading as final.
    pub recheck: Duration,
    /// Examples kept of each kind of mismatch in each table.
    pub examples: usize,
    /// Unmatched rows beyond this go to temporary files.
    pub memory_bytes: usize,
    /// The account may not see every source table or column. So a `tables` entry that matches nothing, and a target
    /// table or column with no visible source, are reported as not compared.
    pub requires_coverage: bool,
    /// The target holds only what the pipeline made, and it was to follow every drop and rename. So a table or column
    /// with no source fails.
    pub mirrors: bool,
    pub progress: Arc<dyn Fn(Progress<'_>) + Send + Sync>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            allow: Vec::new(),
            allowed_names: Vec::new(),
            database_prefix: String::new(),
            recheck: Duration::ZERO,
            examples: 10,
            memory_bytes: 96 << 20,
            requires_coverage: true,
            mirrors: false,
            progress: Arc::new(|_| {}),
        }
    }
}

impl Options {
    pub(crate) fn allows(&self, loss: Loss) -> bool {
        loss == Loss::ZeroDate || self.allow.contains(&loss)
    }

    pub fn with_allowances(mut self, allowances: impl IntoIterator<Item = Allowance>) -> Self {
        for allowance in allowances {
            match allowance {
                Allowance::Loss(loss) => self.allow.push(loss),
                Allowance::Name(name) => self.allowed_names.push(name),
            }
        }
        self
    }

    /// An allowed name may leave out the database.
    pub(crate) fn allows_name(&self, name: &str) -> bool {
        let full_name = name.strip_prefix(&self.database_prefix).unwrap_or(name);
        let short_name = full_name.split_once('.').map_or(full_name, |(_, rest)| rest);
        self.allowed_names
            .iter()
            .any(|allowed| allowed == full_name || allowed == short_name)
    }
}

/// One item of `--allow` or `expect.allow`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Allowance {
    Loss(Loss),
    /// Any text with a dot, such as `shop.orders` or `orders.changed_at`.
    Name(String),
}

impl FromStr for Allowance {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        if text.contains('.') {
            return Ok(Self::Name(text.to_owned()));
        }
        let hint = "a table or column is named as DATABASE.TABLE or TABLE.COLUMN";
        text.parse()
            .map(Self::Loss)
            .map_err(|error| InputError(format!("{error}; {hint}")))
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// Table `number` of `tables` is being read.
    Reading {
        table: &'a TableName,
        number: usize,
        tables: usize,
        source_rows: u64,
        target_rows: u64,
    },
    Rechecking {
        rows: usize,
    },
}
