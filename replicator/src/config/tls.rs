//! TLS to the source.

use cdcbench_connection::{Tls, TlsOptions};
use cdcbench_pipeline_config::{Block, ParseError, ParseResult};

pub(super) fn read_source_tls(source: &mut Block) -> ParseResult<Tls> {
    let mut options = TlsOptions::default();
    for key in TlsOptions::SOURCE_KEYS {
        source.value(key, |text| Ok(options.set(key, text)?))?;
    }
    source.refuse(
        &[
            "jdbc.properties.clientCertificateKeyStoreUrl",
            "debezium.database.ssl.keystore",
        ],
        "Java key stores are not read; give PEM files as `jdbc.properties.sslcert` and `jdbc.properties.sslkey`",
    )?;
    source.ignore(
        &["debezium.database.ssl.truststore.password"],
        "trusted roots are read from a PEM file",
    );
    options
        .build()
        .map_err(|error| ParseError::at(source.line, error.to_string()))
}
