//! The properties with which Doris connects to the source.

use cdcbench_connection::TlsMode;
use cdcbench_reports::history::{Override, OverrideKind};
use secrecy::ExposeSecret;

use crate::database::Protocol;
use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::Binding;
use crate::stages::doris_sql::SqlProperties;
use crate::stages::overrides::{BINDING_REASON, build_override};

pub const CONNECTION_KEYS: [&str; 5] = ["jdbc_url", "driver_url", "driver_class", "user", "password"];

/// The parameters of a URL that name no host, file or class.
const PORTABLE_PARAMETERS: [&str; 13] = [
    "characterEncoding",
    "connectionTimeZone",
    "connectTimeout",
    "defaultRowFetchSize",
    "forceConnectionTimeZoneToSession",
    "rewriteBatchedStatements",
    "serverTimezone",
    "socketTimeout",
    "tinyInt1isBit",
    "useCursorFetch",
    "useUnicode",
    "yearIsDateType",
    "zeroDateTimeBehavior",
];

/// `None` for a database that no run has.
pub fn find_url_protocol(jdbc_url: &str) -> Option<Protocol> {
    match jdbc_url.split(':').nth(1)? {
        "mysql" | "mariadb" => Some(Protocol::Mysql),
        "postgresql" => Some(Protocol::Postgres),
        _ => None,
    }
}

pub fn list_engines(protocol: Protocol) -> Vec<Engine> {
    let mut engines = Engine::ALL.to_vec();
    engines.retain(|engine| engine.get_dialect().protocol == protocol);
    engines
}

/// The values of [`CONNECTION_KEYS`]. Each of `url_parameters` is `name=value`.
pub fn build_connection_properties(binding: &Binding, url_parameters: &[&str]) -> Result<SqlProperties, BadInput> {
    let source = &binding.source;
    if source.tls.roots.is_some() || source.tls.identity.is_some() {
        return Err(BadInput::new(
            "Doris reads the source itself, and has no copy of the files in the source's `tls`; give only \
             `sslmode: require` there",
        ));
    }
    let protocol = source.engine.get_dialect().protocol;
    let tls_properties = source.tls.list_properties(source.engine.get_protocol());
    let mut parameters = Vec::from_iter(url_parameters.iter().map(ToString::to_string));
    parameters.extend(tls_properties.iter().map(|(name, value)| format!("{name}={value}")));
    // Without TLS, MySQL's default login needs the server's public key.
    if protocol == Protocol::Mysql && source.tls.mode == TlsMode::Disabled {
        parameters.push("allowPublicKeyRetrieval=true".to_owned());
    }
    let separator = if parameters.is_empty() { "" } else { "?" };

    // doris-sim loads no driver, so it takes any name.
    let (scheme, driver_class, example_driver) = match protocol {
        Protocol::Mysql => ("mysql", "com.mysql.cj.jdbc.Driver", "mysql-connector-j.jar"),
        Protocol::Postgres => ("postgresql", "org.postgresql.Driver", "postgresql.jar"),
    };
    let database = binding.namespace.main_database();
    let values = [
        format!(
            "jdbc:{scheme}://{}/{database}{separator}{}",
            source.address,
            parameters.join("&")
        ),
        binding
            .doris
            .jdbc_driver
            .as_deref()
            .unwrap_or(example_driver)
            .to_owned(),
        driver_class.to_owned(),
        source.account.user.clone(),
        source.account.password.expose_secret().to_owned(),
    ];
    Ok(CONNECTION_KEYS.map(str::to_owned).into_iter().zip(values).collect())
}

/// The run's connection, with the portable parameters of the URL in `file_properties`.
pub fn rebind_connection(
    binding: &Binding,
    file_properties: &SqlProperties,
    overrides: &mut Vec<Override>,
) -> Result<SqlProperties, BadInput> {
    let file_url = file_properties.get("jdbc_url").map_or("", String::as_str);
    let query = file_url.split_once('?').map_or("", |(_, query)| query);
    let mut kept_parameters = Vec::new();
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        if PORTABLE_PARAMETERS.contains(&name) {
            kept_parameters.push(parameter);
        } else {
            let values = [Some(value.to_owned()), None];
            let reason = "a parameter of `jdbc_url` can refer to the file's own servers";
            overrides.push(build_override(name, values, OverrideKind::Behavior, reason));
        }
    }

    let properties = build_connection_properties(binding, &kept_parameters)?;
    for (key, value) in &properties {
        if let Some(file_value) = file_properties.get(key).filter(|file_value| *file_value != value) {
            let values = [Some(file_value.clone()), Some(value.clone())];
            overrides.push(build_override(key, values, OverrideKind::Binding, BINDING_REASON));
        }
    }
    Ok(properties)
}
