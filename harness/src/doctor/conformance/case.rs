//! The format of the files in `cases/`.
//!
//! In any text, `$db` is the case's database and `$txn` the last transaction that a load was given.
//! Every message is matched as a substring, and `|` separates the wordings of different releases.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::input::{BadInput, Scalar, parse_yaml};

const FILES: &[(&str, &str)] = &[
    ("transactions.yaml", include_str!("cases/transactions.yaml")),
    ("clients.yaml", include_str!("cases/clients.yaml")),
    ("mappings.yaml", include_str!("cases/mappings.yaml")),
    ("partitions.yaml", include_str!("cases/partitions.yaml")),
    ("values.yaml", include_str!("cases/values.yaml")),
    ("merging.yaml", include_str!("cases/merging.yaml")),
    ("sql.yaml", include_str!("cases/sql.yaml")),
    ("catalog.yaml", include_str!("cases/catalog.yaml")),
    ("definitions.yaml", include_str!("cases/definitions.yaml")),
    ("schema_changes.yaml", include_str!("cases/schema_changes.yaml")),
    ("settings.yaml", include_str!("cases/settings.yaml")),
    ("jobs.yaml", include_str!("cases/jobs.yaml")),
    ("routine_load.yaml", include_str!("cases/routine_load.yaml")),
    ("accounts.yaml", include_str!("cases/accounts.yaml")),
];

pub fn built_in() -> Result<Vec<Case>, BadInput> {
    let files: Result<Vec<Vec<Case>>, _> = FILES.iter().map(|(name, text)| parse_yaml(text, name)).collect();
    Ok(files?.into_iter().flatten().collect())
}

pub type Pairs = BTreeMap<String, Scalar>;
pub type Rows = Vec<Vec<Option<Scalar>>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    /// The first release that behaves so.
    pub since: Option<String>,
    /// The first release that no longer behaves so.
    pub until: Option<String>,
    /// Part of the name of the case's database.
    pub database: Option<String>,
    /// doris-sim may answer that it does not implement this.
    #[serde(default)]
    pub waits: bool,
    pub steps: Vec<Step>,
}

impl Case {
    /// False if an FE decides everything that the case checks, so that a BE which stores nothing is enough.
    pub fn needs_rows(&self) -> bool {
        self.steps.iter().any(Step::needs_rows)
    }

    pub fn creates_account(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::CreateAccount))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Step {
    /// A merge-on-write table keyed on `id`, named `t` unless told otherwise.
    Create {
        columns: String,
        name: Option<String>,
        #[serde(default)]
        properties: Pairs,
        fails: Option<String>,
    },
    Load(Box<Load>),
    /// Sends the headers of a CSV load, and waits for `100 Continue`.
    Open {
        label: String,
        line: String,
        #[serde(default)]
        headers: Pairs,
    },
    /// Sends the headers of a load, which must be rejected before its body is asked for.
    OpenFails {
        label: String,
        #[serde(default)]
        headers: Pairs,
        message: String,
        /// Exact fields of the reply.
        #[serde(default)]
        reply: BTreeMap<String, Value>,
    },
    /// Sends the body of the open load.
    Close {
        status: String,
    },
    /// `_stream_load_2pc`
    Decide {
        headers: Pairs,
        fails: Option<String>,
    },
    /// `get_load_state`
    State {
        label: String,
        is: String,
    },
    Sql {
        run: String,
        /// Session variables.
        #[serde(default)]
        set: Pairs,
        fails: Option<String>,
    },
    /// Checks the values that a query returns in the column `name`.
    Column {
        query: String,
        name: String,
        #[serde(default)]
        contains: Vec<String>,
        #[serde(default)]
        omits: Vec<String>,
    },
    /// Creates an account as a run creates its pipeline's, with the grants that a pipeline needs on the
    /// database `$db`. Later steps use that account.
    CreateAccount,
    /// All of `t`, by `id`.
    Rows(Rows),
    /// The same, allowing time for a commit to be published.
    RowsSoon(Rows),
    /// Repeats the query until a column of its first row has a value.
    Await {
        query: String,
        column: String,
        is: Scalar,
    },
    /// Checks the output of SHOW CREATE TABLE for `table`.
    Definition {
        table: String,
        #[serde(default)]
        contains: Vec<String>,
        #[serde(default)]
        omits: Vec<String>,
    },
    /// Checks the only partition of `table`. Within a case, equal `id` labels stand for equal values of `PartitionId`,
    /// and different labels for different values.
    Partition {
        table: String,
        id: String,
        visible_version: u64,
    },
    HttpQuery(HttpQuery),
    /// Sends many copies of a statement at once through the FE's HTTP API, until the FE rejects one so.
    HttpOverload {
        run: String,
        fails: String,
    },
    /// Asks the FE where to load into `table`, which is given as it is in the URL.
    LoadRedirect {
        table: String,
        status: u16,
    },
    /// Texts in the first packet of the MySQL protocol.
    Greeting(Vec<String>),
}

impl Step {
    fn needs_rows(&self) -> bool {
        match self {
            Self::Rows(_) | Self::RowsSoon(_) => true,
            Self::Load(load) => load.checks_backend_reply(),
            Self::Sql { fails: Some(_), .. } => false,
            Self::Sql { run: sql, .. }
            | Self::Column { query: sql, .. }
            | Self::Await { query: sql, .. }
            | Self::HttpQuery(HttpQuery { run: sql, .. }) => reads_rows(sql),
            Self::Create { .. }
            | Self::Open { .. }
            | Self::OpenFails { .. }
            | Self::Close { .. }
            | Self::Decide { .. }
            | Self::State { .. }
            | Self::CreateAccount
            | Self::Definition { .. }
            | Self::Partition { .. }
            | Self::HttpOverload { .. }
            | Self::LoadRedirect { .. }
            | Self::Greeting(_) => false,
        }
    }
}

/// Whether a BE scans a table for `sql`, as it does for information_schema too.
fn reads_rows(sql: &str) -> bool {
    let words: Vec<_> = sql.split_whitespace().map(str::to_uppercase).collect();
    match words.first().map(String::as_str) {
        Some("UPDATE" | "DELETE") => true,
        Some("SELECT" | "INSERT") => words.iter().any(|word| word == "FROM"),
        _ => false,
    }
}

/// A statement through the FE's HTTP API.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpQuery {
    pub run: String,
    pub limit: Option<u32>,
    #[serde(default)]
    pub headers: Pairs,
    /// The expected row count.
    pub rows: Option<usize>,
    /// Texts in the reply's body.
    #[serde(default)]
    pub contains: Vec<String>,
}

/// A load into `t`. Each line of the body is followed by a newline.
#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
pub struct Load {
    /// Lines separated by commas.
    pub csv: Option<Vec<String>>,
    /// Lines of JSON.
    pub json: Option<Vec<String>>,
    /// A whole body, with no format headers added.
    pub body: Option<String>,
    pub headers: Pairs,
    /// Sends it to the FE, which must answer so.
    pub frontend: Option<FrontendAnswer>,
    /// `Success`, with this many rows in all, loaded and filtered.
    pub counts: Option<[u64; 3]>,
    /// `Fail`, or the `Status` in `reply`, with this message.
    pub fails: Option<String>,
    /// Exact fields of the reply.
    pub reply: BTreeMap<String, Value>,
    pub error_log: Option<String>,
}

impl Load {
    /// Whether more is expected of it than a commit.
    fn checks_backend_reply(&self) -> bool {
        self.counts.is_some() || self.fails.is_some() || self.error_log.is_some() || !self.reply.is_empty()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FrontendAnswer {
    Redirects,
    Refuses(String),
}
