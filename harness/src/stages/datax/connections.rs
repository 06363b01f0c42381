//! The parts of a job that name the run's servers and accounts.

use cdcbench_checker::TableName;
use cdcbench_connection::{Tls, TlsMode};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::database::Protocol;
use crate::input::BadInput;
use crate::model::Binding;
use crate::stages::adapter::BindRequest;

pub(super) const WRITER_PLUGIN: &str = "doriswriter";
/// Stands for both passwords until a pass writes its private copy of the job.
const MASKED_PASSWORD: &str = "******";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ReaderPlugin {
    Mysql,
    Mariadb,
    Postgres,
}

impl ReaderPlugin {
    pub const ALL: [Self; 3] = [Self::Mysql, Self::Mariadb, Self::Postgres];

    pub fn get_name(self) -> String {
        format!("{}reader", self.get_url_scheme())
    }

    pub fn get_protocol(self) -> Protocol {
        match self {
            Self::Mysql | Self::Mariadb => Protocol::Mysql,
            Self::Postgres => Protocol::Postgres,
        }
    }

    fn get_url_scheme(self) -> &'static str {
        match self {
            Self::Mysql => "mysql",
            Self::Mariadb => "mariadb",
            Self::Postgres => "postgresql",
        }
    }
}

pub(super) struct Connections {
    pub binding: Binding,
    is_private_source: bool,
}

impl Connections {
    pub fn new(request: &BindRequest) -> Result<Self, BadInput> {
        let binding = request.binding;
        let needs_tls =
            |tls: &Tls| !matches!(tls.mode, TlsMode::Disabled | TlsMode::Preferred) || tls.identity.is_some();
        if binding.doris.tls.uses_https() {
            return Err(BadInput::new(
                "DataX loads Doris only over plain HTTP; list its http:// addresses in the environment file",
            ));
        }
        if needs_tls(&binding.source.tls) || needs_tls(&binding.doris.tls.query) {
            return Err(BadInput::new(
                "the datax stage cannot require or verify TLS; write `sslmode: prefer` in the environment file",
            ));
        }
        Ok(Self {
            binding: binding.clone(),
            is_private_source: request.context.is_private_source,
        })
    }

    /// `database` is the run's. Each of `parameters` is `name=value`.
    pub fn format_source_url(&self, plugin: ReaderPlugin, database: &str, mut parameters: Vec<String>) -> String {
        let source = &self.binding.source;
        if source.tls.mode == TlsMode::Disabled {
            let parameter = match plugin.get_protocol() {
                Protocol::Mysql => "useSSL=false",
                Protocol::Postgres => "sslmode=disable",
            };
            parameters.push(parameter.to_owned());
        }
        // Without TLS, MySQL's default login needs the server's key.
        if self.is_private_source && plugin.get_protocol() == Protocol::Mysql {
            parameters.push("allowPublicKeyRetrieval=true".to_owned());
        }
        let mut url = format!("jdbc:{}://{}/{database}", plugin.get_url_scheme(), source.address);
        if !parameters.is_empty() {
            url += &format!("?{}", parameters.join("&"));
        }
        url
    }

    pub fn build_reader(&self, plugin: ReaderPlugin, connections: Vec<Value>) -> Value {
        json!({
            "name": plugin.get_name(),
            "parameter": {
                "username": self.binding.source.account.user,
                "password": MASKED_PASSWORD,
                "connection": connections,
            },
        })
    }

    pub fn build_writer(&self, table: &TableName) -> Value {
        let doris = &self.binding.doris;
        let load_addresses = if doris.backends.is_empty() {
            &doris.frontends
        } else {
            &doris.backends
        };
        let query_address = doris.query_addresses.first().unwrap_or(&doris.frontends[0]);
        json!({
            "name": WRITER_PLUGIN,
            "parameter": {
                "loadUrl": Vec::from_iter(load_addresses.iter().map(ToString::to_string)),
                "username": doris.account.user,
                "password": MASKED_PASSWORD,
                "labelPrefix": format!("{}_", self.binding.label_prefix),
                "connection": [{
                    "jdbcUrl": format!("jdbc:mysql://{query_address}/{}?useSSL=false", table.schema),
                    "selectedDatabase": table.schema,
                    "table": [table.name],
                }],
            },
        })
    }
}

pub(super) fn insert_passwords(job: &mut Value, binding: &Binding) {
    for item in job["job"]["content"].as_array_mut().into_iter().flatten() {
        item["reader"]["parameter"]["password"] = binding.source.account.password.expose_secret().into();
        item["writer"]["parameter"]["password"] = binding.doris.account.password.expose_secret().into();
    }
}
