//! The options of `sink.type: doris`.

use cdcbench_connection::{Address, DorisAddresses, DorisOptions, HttpAddress, QueryConnector, Tls, TlsError};
use cdcbench_pipeline_config::units::{parse_choice, parse_size};
use cdcbench_pipeline_config::{Block, FLINK_ONLY, ParseError, ParseResult};
use secrecy::SecretString;

use super::pass_through;

/// Doris allows 128 characters in a label; the rest makes each one unique.
const LONGEST_LABEL_PREFIX: usize = 64;

#[derive(Debug, Clone)]
pub struct DorisSink {
    /// HTTP addresses of the frontends; at least one.
    pub frontends: Vec<HttpAddress>,
    /// `benodes`: backends to load into directly. Empty follows the frontend's redirect.
    pub backends: Vec<HttpAddress>,
    /// The frontends' MySQL-protocol addresses, from `jdbc-url`. If empty, a frontend is asked for its port.
    pub query_addresses: Vec<Address>,
    /// For every `https` address.
    pub http_tls: Tls,
    /// For the MySQL protocol.
    pub query_tls: Tls,
    pub username: String,
    pub password: SecretString,
    /// Letters, digits, `-`, `_` and `:`.
    pub label_prefix: Option<String>,
    /// Valid HTTP headers that cannot change a load's rows.
    pub load_headers: Vec<(String, String)>,
    pub table_properties: Vec<(String, String)>,
    /// Buckets of each table that is made; `None` leaves it to Doris.
    pub buckets: Option<u32>,
    /// The backends' `string_type_length_soft_limit_bytes`.
    pub max_string_bytes: usize,
    pub allows_sequence_column: bool,
}

impl DorisSink {
    pub fn build_query_connector(&self) -> Result<QueryConnector, TlsError> {
        let addresses = DorisAddresses {
            frontends: self.frontends.clone(),
            backends: self.backends.clone(),
            query_addresses: self.query_addresses.clone(),
            http_tls: self.http_tls.clone(),
            query_tls: self.query_tls.clone(),
        };
        QueryConnector::new(addresses, &self.username, &self.password)
    }

    pub(super) fn read(block: &mut Block) -> ParseResult<Self> {
        let addresses = read_addresses(block)?;
        let frontends = Some(addresses.frontends).filter(|list| !list.is_empty());
        let username = block.text("username")?;
        let sink = Self {
            frontends: block.require("fenodes", frontends)?,
            backends: addresses.backends,
            query_addresses: addresses.query_addresses,
            http_tls: addresses.http_tls,
            query_tls: addresses.query_tls,
            username: block.require("username", username)?,
            password: block.password()?,
            label_prefix: block
                .value("sink.label-prefix", label_prefix)?
                .filter(|prefix| !prefix.is_empty()),
            load_headers: pass_through::load_headers(block)?,
            table_properties: block.take_prefixed_texts("table.create.properties.")?,
            buckets: block.number("table.create.buckets", 1..=10_000)?,
            max_string_bytes: block.value("sink.max-string-bytes", parse_size)?.unwrap_or(1 << 20),
            allows_sequence_column: block.flag("sink.allow-sequence-column")?.unwrap_or(false),
        };
        block.refuse(
            &["table.create.auto-partition"],
            "it adds a column to the key; create such a table in Doris first",
        )?;
        ignore_the_rest(block)?;
        Ok(sink)
    }
}

fn ignore_the_rest(block: &mut Block) -> ParseResult<()> {
    block.value("charset-encoding", |text| {
        parse_choice(text, &[("UTF-8", ()), ("utf8", ())])
    })?;
    block.ignore(
        &["auto-redirect"],
        "the frontend chooses a backend unless `benodes` names them",
    );
    block.ignore(
        &["sink.enable-2pc", "sink.enable.batch-mode"],
        "every load is applied once, without checkpoints",
    );
    block.ignore(
        &["sink.max-retries"],
        "a load is retried until Doris takes it or refuses its rows",
    );
    block.ignore(
        &[
            "sink.flush.queue-size",
            "sink.buffer-size",
            "sink.buffer-count",
            "sink.ignore.update-before",
            "sink.check-interval",
            "sink.use-cache",
        ],
        FLINK_ONLY,
    );
    Ok(())
}

fn label_prefix(text: &str) -> Result<String, String> {
    let allowed = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c));
    let valid = allowed && text.len() <= LONGEST_LABEL_PREFIX;
    valid
        .then(|| text.to_owned())
        .ok_or_else(|| format!("use up to {LONGEST_LABEL_PREFIX} letters, digits, -, _ and :"))
}

fn read_addresses(block: &mut Block) -> ParseResult<DorisAddresses> {
    let mut options = DorisOptions::default();
    for key in DorisOptions::SINK_KEYS {
        block.value(key, |text| Ok(options.set(key, text)?))?;
    }
    options
        .build()
        .map_err(|error| ParseError::at(block.line, format!("`jdbc-url` is not valid: {error}")))
}
