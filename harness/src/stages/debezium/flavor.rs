//! What differs among Debezium's connectors.

use cdcbench_connection::{Tls, TlsMode};

use crate::engine::Engine;
use crate::input::BadInput;

pub(super) struct Flavor {
    pub engine: Engine,
    pub connector_class: &'static str,
    pub log: Log,
    /// The values of `database.ssl.mode` for each [`TlsMode`] but `Preferred`, which is left to the connector.
    tls_modes: [&'static str; 4],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Log {
    /// One connector reads several databases, and keeps a schema history.
    Binlog,
    /// One connector reads the schemas of one database, through a slot.
    WriteAhead,
}

static FLAVORS: [Flavor; 3] = [
    Flavor {
        engine: Engine::Mariadb,
        connector_class: "io.debezium.connector.mariadb.MariaDbConnector",
        log: Log::Binlog,
        tls_modes: ["disable", "trust", "verify-ca", "verify-full"],
    },
    Flavor {
        engine: Engine::Mysql,
        connector_class: "io.debezium.connector.mysql.MySqlConnector",
        log: Log::Binlog,
        tls_modes: ["disabled", "required", "verify_ca", "verify_identity"],
    },
    Flavor {
        engine: Engine::Postgres,
        connector_class: "io.debezium.connector.postgresql.PostgresConnector",
        log: Log::WriteAhead,
        tls_modes: ["disable", "require", "verify-ca", "verify-full"],
    },
];

/// For a run with no file of the user's. Without these, a message loses or hides part of a row.
const DEFAULTS: [(&str, &str); 10] = [
    ("key.converter.replace.null.with.default", "false"),
    ("value.converter.replace.null.with.default", "false"),
    ("column.propagate.source.type", ".*"),
    ("skipped.operations", "none"),
    ("heartbeat.interval.ms", "1000"),
    ("producer.override.max.request.size", "16777216"),
    ("topic.creation.default.max.message.bytes", "16777216"),
    // These only make it faster.
    ("poll.interval.ms", "50"),
    ("producer.override.batch.size", "262144"),
    ("retriable.restart.connector.wait.ms", "1000"),
];
const BINLOG_DEFAULTS: [(&str, &str); 3] = [
    ("bigint.unsigned.handling.mode", "precise"),
    ("enable.time.adjuster", "false"),
    // When the source closes the binlog connection, only this timer reconnects, by default after a minute.
    ("connect.keep.alive.interval.ms", "5000"),
];
const WRITE_AHEAD_DEFAULTS: [(&str, &str); 3] = [
    ("interval.handling.mode", "string"),
    ("include.unknown.datatypes", "true"),
    ("publish.via.partition.root", "true"),
];

impl Flavor {
    pub fn for_engine(engine: Engine) -> Result<&'static Self, BadInput> {
        let flavor = FLAVORS.iter().find(|flavor| flavor.engine == engine);
        flavor.ok_or_else(|| BadInput(format!("Debezium does not read {engine}")))
    }

    /// Connect also accepts a class by its simple name, with or without `Connector`.
    pub fn for_class(class: &str) -> Result<&'static Self, BadInput> {
        let is_named = |flavor: &&Self| {
            let simple_name = flavor.connector_class.rsplit('.').next().unwrap_or_default();
            [
                flavor.connector_class,
                simple_name,
                simple_name.trim_end_matches("Connector"),
            ]
            .contains(&class)
        };
        let known_classes = FLAVORS.iter().map(|flavor| flavor.connector_class);
        let flavor = FLAVORS.iter().find(is_named);
        flavor.ok_or_else(|| BadInput::unknown("`connector.class`", class, known_classes))
    }

    pub fn list_defaults(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let own_defaults = match self.log {
            Log::Binlog => &BINLOG_DEFAULTS[..],
            Log::WriteAhead => &WRITE_AHEAD_DEFAULTS[..],
        };
        DEFAULTS.iter().chain(own_defaults).copied()
    }

    pub fn list_tls_properties(&self, tls: &Tls) -> Result<Vec<(&'static str, String)>, BadInput> {
        let [disabled, required, verify_ca, verify_identity] = self.tls_modes;
        let mode = match tls.mode {
            TlsMode::Preferred => None,
            TlsMode::Disabled => Some(disabled),
            TlsMode::Required => Some(required),
            TlsMode::VerifyCa => Some(verify_ca),
            TlsMode::VerifyIdentity => Some(verify_identity),
        };
        let mode_key = match self.log {
            Log::Binlog => "database.ssl.mode",
            Log::WriteAhead => "database.sslmode",
        };
        let mut properties = Vec::from_iter(mode.map(|mode| (mode_key, mode.to_owned())));
        if tls.identity.is_some() {
            return Err(BadInput::new(
                "Debezium reads no PEM client certificate for the source; remove `sslcert` from the environment file",
            ));
        }
        match (&tls.roots, self.log) {
            (None, _) => {}
            (Some(path), Log::WriteAhead) => properties.push(("database.sslrootcert", path.display().to_string())),
            (Some(_), Log::Binlog) => {
                return Err(BadInput(format!(
                    "Debezium reads no PEM file of CAs for {}; remove `sslrootcert` from the environment file, and \
                     add the CA to the trust stores of the system and of Java",
                    self.engine
                )));
            }
        }
        Ok(properties)
    }
}
