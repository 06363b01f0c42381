//! The replicator's MariaDB and MySQL source against real servers, with no target.
//!
//! Cases run one after another on a shared server, since some are about the log as a whole.

mod mirror;
mod positions;
mod samples;
mod schemas;
mod transactions;
mod values;

use cdcbench::engine::Engine;

use self::mirror::Site;

async fn values_read_the_same_from_log_and_table(engine: Engine) {
    let site = Site::start(engine).await;
    values::every_type_agrees_with_the_servers_own_text(&site).await;
    values::every_key_type_pages_and_looks_up_exactly(&site).await;
    values::compressed_and_older_formats_decode(&site).await;
}

async fn statements_and_transactions_are_followed(engine: Engine) {
    let site = Site::start(engine).await;
    schemas::random_alterations_are_followed_without_the_catalog(&site).await;
    schemas::a_constant_default_needs_no_repair(&site).await;
    schemas::awkward_statements_need_no_repair(&site).await;
    schemas::changes_with_no_row_events_are_repaired(&site).await;
    schemas::a_one_digit_integer_is_a_boolean_only_on_request(&site).await;
    transactions::only_what_commits_is_delivered(&site).await;
    transactions::short_images_and_statements_converge(&site).await;
    transactions::cascades_reach_the_children(&site).await;
    positions::each_startup_mode_begins_where_it_says(&site).await;
    positions::an_account_is_told_what_it_lacks(&site).await;
    positions::a_stream_resumes_in_every_domain_and_gap(&site).await;
    if engine == Engine::Mysql {
        positions::tls_is_as_strict_as_its_mode(&site).await;
    }
    positions::a_purged_log_is_made_up_for_and_a_reset_one_refused(&site).await;
    positions::file_numbers_may_gain_a_digit(&site).await;
}

#[tokio::test]
async fn mariadb_values_read_the_same_from_log_and_table() {
    values_read_the_same_from_log_and_table(Engine::Mariadb).await;
}

#[tokio::test]
async fn mysql_values_read_the_same_from_log_and_table() {
    values_read_the_same_from_log_and_table(Engine::Mysql).await;
}

#[tokio::test]
async fn mariadb_statements_and_transactions_are_followed() {
    statements_and_transactions_are_followed(Engine::Mariadb).await;
}

#[tokio::test]
async fn mysql_statements_and_transactions_are_followed() {
    statements_and_transactions_are_followed(Engine::Mysql).await;
}
