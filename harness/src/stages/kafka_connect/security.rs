//! The security settings of Kafka's Java clients, and the variables that keep secrets out of a configuration's text.

use std::path::Path;

use anyhow::{Context, Result};
use secrecy::ExposeSecret;

use crate::model::{Binding, KafkaSasl, KafkaSecurity, SaslMechanism};

const JAAS_VARIABLE: &str = "CDCBENCH_KAFKA_JAAS";
const CA_VARIABLE: &str = "CDCBENCH_KAFKA_CA";
const CERTIFICATE_VARIABLE: &str = "CDCBENCH_KAFKA_CERTIFICATE";
const KEY_VARIABLE: &str = "CDCBENCH_KAFKA_PRIVATE_KEY";

/// Names with their values.
pub(super) type Variables = Vec<(&'static str, String)>;

/// As Kafka's `EnvVarConfigProvider` reads it.
pub fn format_reference(variable: &str) -> String {
    format!("${{env:{variable}}}")
}

/// PEM text is given in place of paths, since the user's workers do not have this machine's files.
pub fn list_security_properties(security: &KafkaSecurity) -> Vec<(&'static str, String)> {
    let mut properties = Vec::new();
    if security.sasl.is_some() || security.tls.is_some() {
        properties.push(("security.protocol", security.get_protocol().to_owned()));
    }
    if let Some(sasl) = &security.sasl {
        properties.push(("sasl.mechanism", sasl.mechanism.get_name().to_owned()));
        properties.push(("sasl.jaas.config", format_reference(JAAS_VARIABLE)));
    }
    let Some(tls) = &security.tls else {
        return properties;
    };
    if tls.ca_certificate.is_some() {
        properties.push(("ssl.truststore.type", "PEM".to_owned()));
        properties.push(("ssl.truststore.certificates", format_reference(CA_VARIABLE)));
    }
    if tls.client_identity.is_some() {
        properties.push(("ssl.keystore.type", "PEM".to_owned()));
        properties.push(("ssl.keystore.certificate.chain", format_reference(CERTIFICATE_VARIABLE)));
        properties.push(("ssl.keystore.key", format_reference(KEY_VARIABLE)));
    }
    if !tls.verifies_host_name {
        properties.push(("ssl.endpoint.identification.algorithm", String::new()));
    }
    properties
}

/// The value of every reference that a connector or a worker of this binding may hold.
pub(super) fn read_variables(binding: &Binding, security: &KafkaSecurity) -> Result<Variables> {
    let read_pem =
        |path: &Path| std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
    let mut variables = Vec::from(binding.passwords().map(|(name, password)| (name, password.to_owned())));
    if let Some(sasl) = &security.sasl {
        variables.push((JAAS_VARIABLE, format_jaas_config(sasl)));
    }
    if let Some(tls) = &security.tls {
        if let Some(path) = &tls.ca_certificate {
            variables.push((CA_VARIABLE, read_pem(path)?));
        }
        if let Some(identity) = &tls.client_identity {
            variables.push((CERTIFICATE_VARIABLE, read_pem(&identity.certificate)?));
            variables.push((KEY_VARIABLE, read_pem(&identity.key)?));
        }
    }
    for (name, value) in &variables {
        cdcbench_pipeline_config::secret::register_setting(name, value);
    }
    Ok(variables)
}

fn format_jaas_config(sasl: &KafkaSasl) -> String {
    let escape = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let module = match sasl.mechanism {
        SaslMechanism::Plain => "plain.PlainLoginModule",
        SaslMechanism::ScramSha256 | SaslMechanism::ScramSha512 => "scram.ScramLoginModule",
    };
    format!(
        "org.apache.kafka.common.security.{module} required username=\"{}\" password=\"{}\";",
        escape(&sasl.account.user),
        escape(sasl.account.password.expose_secret())
    )
}
