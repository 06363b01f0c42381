//! The servers and accounts that a pipeline file names.

use cdcbench_connection::{Address, DorisAddresses, DorisOptions, Endpoint, Engine, Tls, TlsOptions};
use cdcbench_pipeline_config::Reader;
use cdcbench_pipeline_config::units::parse_choice;
use cdcbench_pipeline_config::variables::read_environment;
use secrecy::SecretString;
use serde_json::Value;

use super::option_block::{OptionBlock, OptionBlocks, parse_text};
use super::plan::read_engine;
use crate::input::BadInput;

/// The endpoint has no database. PostgreSQL's is part of the plan.
pub fn read_source(document: &Value) -> Result<Endpoint, BadInput> {
    let reader = Reader::new(&read_environment);
    let source = OptionBlocks::split(&reader, document)?.source;
    let engine = read_engine(&source)?;
    let host = source.parse_required("hostname", parse_text)?;
    let port = source.parse_optional("port", str::parse)?;
    Ok(Endpoint {
        engine,
        address: Address {
            host: host.trim_matches(['[', ']']).to_owned(),
            port: port.unwrap_or(engine.get_default_port()),
        },
        user: source.parse_required("username", parse_text)?,
        password: source.get_untrimmed_text("password")?.map(SecretString::from),
        database: None,
        tls: read_source_tls(&source)?,
    })
}

fn read_source_tls(source: &OptionBlock<'_>) -> Result<Tls, BadInput> {
    // The documented keys come first, since the first path wins. Their variants in other letter cases follow.
    let tls_keys = TlsOptions::SOURCE_KEYS
        .into_iter()
        .chain(source.list_keys().filter(|key| TlsOptions::is_option(key)));
    let mut options = TlsOptions::default();
    for key in tls_keys {
        let value = source.get_untrimmed_text(key)?.unwrap_or_default();
        options
            .set(key, value.trim())
            .map_err(|error| source.build_error(format_args!("`{key}`: {error}")))?;
    }
    options.build().map_err(|error| source.build_error(error))
}

/// The Doris that a pipeline file names. It has at least one frontend or one query address.
#[derive(Debug)]
pub struct Sink {
    pub addresses: DorisAddresses,
    pub user: String,
    pub password: SecretString,
}

impl Sink {
    /// `address` is a frontend's MySQL-protocol address.
    pub fn build_endpoint(&self, address: Address) -> Endpoint {
        Endpoint {
            engine: Engine::Doris,
            address,
            user: self.user.clone(),
            password: Some(self.password.clone()),
            database: None,
            tls: self.addresses.query_tls.clone(),
        }
    }
}

pub fn read_sink(document: &Value) -> Result<Sink, BadInput> {
    let reader = Reader::new(&read_environment);
    let sink = OptionBlocks::split(&reader, document)?.sink;
    sink.parse_required("type", |text| parse_choice(text, &[("doris", ())]))?;
    let mut options = DorisOptions::default();
    for key in DorisOptions::SINK_KEYS {
        let value = sink.get_untrimmed_text(key)?.unwrap_or_default();
        options
            .set(key, value.trim())
            .map_err(|error| sink.build_error(format_args!("`{key}`: {error}")))?;
    }
    let addresses = options
        .build()
        .map_err(|error| sink.build_error(format_args!("`jdbc-url`: {error}")))?;
    if addresses.frontends.is_empty() && addresses.query_addresses.is_empty() {
        return Err(sink.build_error("`fenodes` is missing"));
    }
    Ok(Sink {
        addresses,
        user: sink.parse_required("username", parse_text)?,
        password: sink.get_untrimmed_text("password")?.unwrap_or_default().into(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_sink_endpoint_has_the_account_and_tls_mode_of_the_file() {
        let jdbc_url = "jdbc:mysql://c:3/db?requireSSL=true";
        let document = json!({"sink": {"type": "doris", "username": "u", "password": 123, "jdbc-url": jdbc_url}});

        let sink = read_sink(&document).unwrap();
        let endpoint = sink.build_endpoint(sink.addresses.query_addresses[0].clone());

        assert_eq!(endpoint.to_string(), "doris://u@c:3/");
        assert_eq!(endpoint.expose_password(), "123");
        assert!(endpoint.tls.is_required());
    }
}
