//! How an engine spells the SQL that the harness generates.

pub struct Dialect {
    pub protocol: Protocol,
    pub schema_layout: SchemaLayout,
    /// What a session opens when it is given no database.
    pub default_database: Option<&'static str>,

    pub has_backslash_escapes: bool,
    /// Whether `0` and `1` stand for a boolean without quotes.
    pub has_numeric_booleans: bool,
    /// What precedes the hexadecimal digits of a binary literal. A quote follows them.
    pub binary_literal_prefix: &'static str,
    /// Whether a query returns binary and bit values as raw bytes, which need not be text.
    pub returns_raw_bytes: bool,
    /// A date and time with milliseconds and no zone.
    pub datetime_type: &'static str,
    pub long_text_type: &'static str,

    /// What an INSERT needs after its column list to set an identity column. It ends with a space unless it is empty.
    pub identity_override: &'static str,
    /// Whether rows can be sent with `COPY ... FROM STDIN`.
    pub has_copy: bool,
    /// Whether a query also reads the tables that inherit from its own, unless it says `ONLY`.
    pub has_table_inheritance: bool,
    /// Formats the clause of an ALTER TABLE that makes this integer column a BIGINT.
    pub format_widening_clause: fn(column: &str) -> String,

    /// The session settings that generated SQL relies on.
    pub configure_session: &'static str,
    /// Whether `begin_read_only` makes those settings itself, for its transaction alone.
    pub has_transaction_settings: bool,
    pub begin_read_only: &'static str,
    /// Keeps an observer from waiting for the scenario's locks, and shows it open transactions where that is possible.
    pub configure_observer: &'static str,
    pub enable_foreign_key_checks: &'static str,
    pub disable_foreign_key_checks: &'static str,
    /// Makes the current role's tables log whole old rows. `None` where every table does.
    pub log_whole_old_rows: Option<&'static str>,
    /// `None` where the log has every table.
    pub publication: Option<PublicationSql>,
}

/// `name` needs no quotes. With `publishes_via_root`, a partition's changes are those of its root table.
#[derive(Clone, Copy)]
pub struct PublicationSql {
    /// Creates a publication of all present and future tables, or nothing if the account may not.
    pub format_creation: fn(name: &str, publishes_via_root: bool) -> String,
    /// Unless that publication exists, keeps one that lists each table. It fails if a reader has missed a row.
    pub format_extension: fn(name: &str, publishes_via_root: bool) -> String,
}

/// The wire protocol. It also decides how a script is split into statements, and which connector reads the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Mysql,
    Postgres,
}

/// What a scenario's databases are on the server.
#[derive(Clone, Copy)]
pub enum SchemaLayout {
    /// Each is a server database, and one session reaches them all.
    Flat,
    /// They are schemas within one server database, which a session cannot leave.
    Nested {
        default_schema: &'static str,
        /// Formats the statements that make a session act as `owner` in `schema`. Both are quoted.
        format_schema_selection: fn(owner: &str, schema: &str) -> String,
    },
}
