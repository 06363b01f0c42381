//! Every setting that the checker's queries depend on, so that no default of a server, database or account can hide
//! rows or columns, change the text of a value, or refuse a scan.

/// The set-up of a connection by the MySQL protocol.
pub(super) struct Setup {
    /// Statements that must succeed.
    pub(super) required: &'static [&'static str],
    /// Assignments to variables that some releases lack.
    pub(super) optional: &'static [&'static str],
}

pub(super) const MYSQL: Setup = Setup {
    required: &[
        "SET NAMES utf8mb4 COLLATE utf8mb4_bin, time_zone = '+00:00', sql_mode = 'NO_UNSIGNED_SUBTRACTION', \
         div_precision_increment = 30, sql_auto_is_null = 0, sql_quote_show_create = 1, autocommit = 1, \
         sql_select_limit = 18446744073709551615, max_join_size = 18446744073709551615, sql_big_selects = 1, \
         sql_buffer_result = 0, lock_wait_timeout = 3600, net_write_timeout = 3600, wait_timeout = 86400, \
         lc_messages = 'en_US'",
        "SET SESSION TRANSACTION READ ONLY, ISOLATION LEVEL READ COMMITTED",
    ],
    optional: &[
        // MySQL's.
        "max_execution_time = 0",
        "show_gipk_in_create_table_and_information_schema = 1",
        // MariaDB's.
        "max_statement_time = 0",
        "system_versioning_asof = DEFAULT",
        "default_regex_flags = ''",
    ],
};

/// The checker also assigns [`cdcbench_connection::FRESH_READ_SETTINGS`].
pub(super) const DORIS: Setup = Setup {
    required: &[],
    optional: &[
        "serde_dialect = 'doris'",
        "dry_run_query = false",
        "query_timeout = 86400",
        "sql_select_limit = 9223372036854775807",
        "time_zone = '+00:00'",
        // These show rows that were deleted or replaced, or leave out rows that cannot be read.
        "show_hidden_columns = false",
        "skip_delete_sign = false",
        "skip_delete_bitmap = false",
        "skip_delete_predicate = false",
        "skip_storage_engine_merge = false",
        "skip_missing_version = false",
        "skip_bad_tablet = false",
    ],
};

/// Every setting is local to the transaction: behind a pooler, a session's settings reach the pool's next client.
/// With `row_security` off, a policy that would hide rows raises an error instead. `transaction_timeout` is new in
/// version 17.
pub(super) const POSTGRES_BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY;
    SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
    SET LOCAL search_path = pg_catalog; SET LOCAL row_security = off;
    SELECT set_config('transaction_timeout', '0', true) WHERE current_setting('transaction_timeout', true) <> '0';
    SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = 'postgres';
    SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex'; SET LOCAL quote_all_identifiers = off;
    SET LOCAL standard_conforming_strings = on; SET LOCAL transform_null_equals = off;
    SET LOCAL synchronize_seqscans = off; SET LOCAL jit = off";
