//! The steps that write generated rows: `load` and `backlog`.

use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::per_source::PerSource;
use super::table::MAX_ROWS;
use super::{Sql, TransactionSizes};
use crate::input::{self, BadInput, OneOrMany, Span};

pub(super) const MAX_RATE: f64 = 10_000_000.0;
pub(super) const SKEW_RANGE: RangeInclusive<f64> = 0.0..=10.0;
pub(super) const SKEW_RULE: &str = "`skew` must be from 0 (uniform) to 10";

/// Rows a second. Below 1 it gives lone rows.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, JsonSchema)]
pub struct Rate(pub f64);

impl FromStr for Rate {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        let number = text
            .trim()
            .trim_end_matches("/s")
            .trim_end()
            .replace('_', "")
            .parse()
            .ok();
        let rate = number.filter(|rate| *rate > 0.0 && *rate <= MAX_RATE);
        rate.map(Self).ok_or_else(|| {
            BadInput(format!(
                "`{text}` is not a rate: give rows a second, above 0 and up to {MAX_RATE}"
            ))
        })
    }
}

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        input::from_text(deserializer, str::parse)
    }
}

/// Relative shares of the three kinds of write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Mix {
    pub insert: f64,
    pub update: f64,
    pub delete: f64,
}

impl Mix {
    pub const INSERTS: Self = Self {
        insert: 100.0,
        update: 0.0,
        delete: 0.0,
    };
    pub const UPDATES: Self = Self {
        insert: 0.0,
        update: 100.0,
        delete: 0.0,
    };
    pub const USUAL: Self = Self {
        insert: 60.0,
        update: 30.0,
        delete: 10.0,
    };

    pub(super) const RULE: &str = "`mix` needs shares of zero or more, at least one above zero";

    pub(super) fn is_valid(self) -> bool {
        let shares = [self.insert, self.update, self.delete];
        shares.iter().all(|share| (0.0..1e12).contains(share)) && shares != [0.0; 3]
    }

    pub fn only_inserts(self) -> bool {
        self.update == 0.0 && self.delete == 0.0
    }
}

/// What the transactions of a load or a backlog are like.
#[derive(Clone, Debug)]
pub struct Writes {
    /// `None` leaves it to each table.
    pub mix: Option<Mix>,
    pub rows_per_txn: TransactionSizes,
    /// The exponent of a Zipf distribution over the keys that are updated; 0 leaves it to each table.
    pub skew: f64,
    /// Percent of transactions that are rolled back.
    pub rollback: f64,
    /// Names from the scenario's `tables`; empty for all.
    pub tables: Vec<String>,
}

impl Writes {
    fn checked(self) -> Result<Self, BadInput> {
        let cause = if self.mix.is_some_and(|mix| !mix.is_valid()) {
            Mix::RULE
        } else if !SKEW_RANGE.contains(&self.skew) {
            SKEW_RULE
        } else if !(0.0..100.0).contains(&self.rollback) {
            "`rollback` must be a percentage below 100"
        } else {
            return Ok(self);
        };
        Err(BadInput::new(cause))
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenLoad")]
#[schemars(with = "WrittenLoad")]
pub struct Load {
    pub name: Option<String>,
    pub rate: Rate,
    pub to: Option<Rate>,
    pub burst: Option<Burst>,
    pub length: Span,
    pub writes: Writes,
    pub alongside: Vec<Alongside>,
}

/// Open-loop writes at a set rate.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WrittenLoad {
    /// A named load gets figures of its own.
    name: Option<String>,
    rate: Rate,
    /// Ramp evenly from `rate` to this.
    to: Option<Rate>,
    burst: Option<Burst>,
    r#for: Span,
    /// Each table's own by default, or else 60, 30, 10.
    mix: Option<Mix>,
    /// A number, or a map from sizes to their shares of the transactions; 1 by default.
    rows_per_txn: Option<TransactionSizes>,
    /// About 1 makes a few keys hot. Each table's own by default, or else updates are spread evenly.
    #[serde(default)]
    skew: f64,
    /// Percent of transactions to roll back.
    #[serde(default)]
    rollback: f64,
    /// All generated tables by default.
    #[serde(default)]
    tables: OneOrMany<String>,
    /// SQL to run beside the load.
    #[serde(default)]
    alongside: Vec<Alongside>,
}

impl TryFrom<WrittenLoad> for Load {
    type Error = BadInput;

    fn try_from(written: WrittenLoad) -> Result<Self, BadInput> {
        let WrittenLoad {
            name,
            rate,
            to,
            burst,
            r#for,
            mix,
            rows_per_txn,
            skew,
            rollback,
            tables,
            alongside,
        } = written;
        if r#for.0.is_zero() {
            return Err(BadInput::new("`for` must be longer than zero"));
        }
        if burst.is_some_and(|burst| burst.length.0.as_millis() < 10 || burst.length >= burst.every) {
            return Err(BadInput::new(
                "a burst's `for` must be at least 10ms, and shorter than its `every`",
            ));
        }
        let rows_per_txn = rows_per_txn.unwrap_or_else(|| TransactionSizes::with_one_size(1));
        let writes = Writes {
            mix,
            rows_per_txn,
            skew,
            rollback,
            tables: tables.0,
        }
        .checked()?;
        Ok(Self {
            name,
            rate,
            to,
            burst,
            length: r#for,
            writes,
            alongside,
        })
    }
}

/// Each period of `every` ends with a stretch at another rate.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Burst {
    pub rate: Rate,
    pub every: Span,
    #[serde(rename = "for")]
    pub length: Span,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenAlongside")]
#[schemars(with = "WrittenAlongside")]
pub struct Alongside {
    pub at: Span,
    pub sql: Sql,
}

/// SQL that starts some time into a load, on a connection of its own.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WrittenAlongside {
    #[serde(default)]
    at: Span,
    sql: Option<PerSource>,
    sql_file: Option<PerSource>,
}

impl TryFrom<WrittenAlongside> for Alongside {
    type Error = BadInput;

    fn try_from(WrittenAlongside { at, sql, sql_file }: WrittenAlongside) -> Result<Self, BadInput> {
        let sql =
            Sql::from_keys(sql, sql_file)?.ok_or_else(|| BadInput::new("`alongside` needs `sql` or `sql_file`"))?;
        Ok(Self { at, sql })
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenBacklog")]
#[schemars(with = "WrittenBacklog")]
pub struct Backlog {
    pub name: Option<String>,
    pub rows: u64,
    pub writes: Writes,
    pub spool: bool,
    pub warm_up: bool,
}

/// Rows written while the pipeline is held, and then drained.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WrittenBacklog {
    name: Option<String>,
    rows: NonZeroU64,
    /// A number, or a map from sizes to their shares of the transactions; 1000 by default.
    rows_per_txn: Option<TransactionSizes>,
    /// Only inserts by default.
    mix: Option<Mix>,
    #[serde(default)]
    skew: f64,
    #[serde(default)]
    tables: OneOrMany<String>,
    /// Let doris-sim spool the loads, for a pipeline-only figure.
    #[serde(default)]
    spool: bool,
    /// Drain it and check it, but leave it out of the figures.
    #[serde(default)]
    warm_up: bool,
}

impl TryFrom<WrittenBacklog> for Backlog {
    type Error = BadInput;

    fn try_from(written: WrittenBacklog) -> Result<Self, BadInput> {
        let WrittenBacklog {
            name,
            rows,
            rows_per_txn,
            mix,
            skew,
            tables,
            spool,
            warm_up,
        } = written;
        if rows.get() > MAX_ROWS {
            return Err(BadInput(format!("`rows: {rows}` is over the limit of {MAX_ROWS}")));
        }
        let rows_per_txn = rows_per_txn.unwrap_or_else(|| TransactionSizes::with_one_size(1000));
        let writes = Writes {
            mix: mix.or(Some(Mix::INSERTS)),
            rows_per_txn,
            skew,
            rollback: 0.0,
            tables: tables.0,
        };
        Ok(Self {
            name,
            rows: rows.get(),
            writes: writes.checked()?,
            spool,
            warm_up,
        })
    }
}
