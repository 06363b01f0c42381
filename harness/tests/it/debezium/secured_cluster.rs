//! A broker that requires TLS and SASL, and a distributed Connect worker, as a user would have them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use cdcbench::engine::Account;
use cdcbench::env::kafka::{ConnectClient, JvmDefaults, KafkaCluster, format_properties, obtain_connect, prepare_jvm};
use cdcbench::model::{ConnectEndpoint, ConnectInstallation, KafkaSasl, KafkaSecurity, KafkaTls, SaslMechanism};
use cdcbench::process::{Launch, Process, Supervisor};

use crate::connections::certificates::Certificates;
use crate::support::BINARY;

const PASSWORD: &str = r#"Kafka "secret" \1"#;
const JAAS_PASSWORD: &str = r#""Kafka \"secret\" \\1""#;
const LOGIN_MODULE: &str = "org.apache.kafka.common.security.plain.PlainLoginModule required";
const SCRAM_MODULE: &str = "org.apache.kafka.common.security.scram.ScramLoginModule required";
const JVM_DEFAULTS: JvmDefaults = JvmDefaults {
    max_heap: "512m",
    performance_options: "-XX:TieredStopAtLevel=1",
};
pub const TIMEOUT: Duration = Duration::from_secs(300);

pub struct SecuredCluster {
    pub cluster: KafkaCluster,
    pub connect: ConnectClient,
    connect_address: SocketAddr,
    scram_address: SocketAddr,
    certificates: Certificates,
    _processes: [Process; 2],
    _supervisor: Arc<Supervisor>,
}

/// The files and addresses that both JVMs need.
struct Host<'a> {
    supervisor: &'a Supervisor,
    installation: ConnectInstallation,
    certificates: &'a Certificates,
    secured_address: SocketAddr,
    /// Its listener also requires a client certificate.
    scram_address: SocketAddr,
    plain_address: SocketAddr,
}

impl Host<'_> {
    /// `settings` are `KEY=VALUE` lines with no escapes, which become the file `settings`.
    fn prepare_launch(&self, name: &str, main_class: &str, settings: &str) -> Launch {
        let directory = self.supervisor.scratch(name).unwrap();
        let properties = settings.lines().map(|line| line.trim().split_once('=').unwrap());
        std::fs::write(directory.join("settings"), format_properties(properties)).unwrap();
        let launch = prepare_jvm(&self.installation.runtime, name, &directory, JVM_DEFAULTS, main_class);
        launch.unwrap()
    }

    async fn start_broker(&self) -> Process {
        let controller_address = self.supervisor.free_address().unwrap();
        let key_store = self.certificates.get_path("broker.pem");
        let trust_store = self.certificates.get_path("ca.crt");
        let read_pem = |name| std::fs::read_to_string(self.certificates.get_path(name)).unwrap();
        std::fs::write(&key_store, read_pem("server.key") + &read_pem("server.crt")).unwrap();
        let settings = format!(
            "process.roles=broker,controller
             node.id=1
             controller.quorum.voters=1@{controller_address}
             controller.listener.names=CONTROLLER
             listeners=SASL_SSL://{},SCRAM://{},PLAINTEXT://{},CONTROLLER://{controller_address}
             listener.security.protocol.map=SASL_SSL:SASL_SSL,SCRAM:SASL_SSL,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
             sasl.enabled.mechanisms=PLAIN
             listener.name.sasl_ssl.plain.sasl.jaas.config={LOGIN_MODULE} user_etl={JAAS_PASSWORD};
             listener.name.scram.sasl.enabled.mechanisms=SCRAM-SHA-512
             listener.name.scram.scram-sha-512.sasl.jaas.config={SCRAM_MODULE};
             listener.name.scram.ssl.client.auth=required
             ssl.truststore.type=PEM
             ssl.truststore.location={trust_store}
             ssl.keystore.type=PEM
             ssl.keystore.location={key_store}
             log.dirs=data
             offsets.topic.replication.factor=1
             offsets.topic.num.partitions=1
             transaction.state.log.replication.factor=1
             transaction.state.log.min.isr=1
             transaction.state.log.num.partitions=1
             group.initial.rebalance.delay.ms=0",
            self.secured_address, self.scram_address, self.plain_address
        );
        let format = self.prepare_launch("broker", "kafka.tools.StorageTool", &settings);
        let arguments = [
            "format",
            "--cluster-id",
            "AAAAAAAAAAAAAAAAAAAAAg",
            "--config",
            "settings",
            "--add-scram",
            &format!("SCRAM-SHA-512=[name=etl,password={PASSWORD}]"),
        ];
        self.supervisor.run(format.args(arguments)).await.unwrap();
        let launch = self.prepare_launch("broker", "kafka.Kafka", &settings);
        self.supervisor.spawn(launch.arg("settings")).unwrap()
    }

    fn start_worker(&self, rest_address: SocketAddr) -> Process {
        let mut settings = format!(
            "bootstrap.servers={}
             listeners=http://{rest_address}
             plugin.path={}
             plugin.discovery=service_load
             group.id=users-connect
             key.converter=org.apache.kafka.connect.storage.StringConverter
             value.converter=org.apache.kafka.connect.storage.StringConverter
             offset.flush.interval.ms=500
             offset.storage.partitions=1
             status.storage.partitions=1",
            self.plain_address,
            self.installation.plugin_directory.display()
        );
        for store in ["config", "offset", "status"] {
            settings += &format!("\n{store}.storage.topic=users-{store}\n{store}.storage.replication.factor=1");
        }
        let launch = self.prepare_launch("worker", "org.apache.kafka.connect.cli.ConnectDistributed", &settings);
        self.supervisor.spawn(launch.arg("settings")).unwrap()
    }
}

impl SecuredCluster {
    pub async fn start() -> Self {
        let supervisor = Supervisor::new(BINARY.as_ref(), None).unwrap();
        let certificates = Certificates::generate();
        let host = Host {
            supervisor: &supervisor,
            installation: obtain_connect(&supervisor).await.unwrap(),
            certificates: &certificates,
            secured_address: supervisor.free_address().unwrap(),
            scram_address: supervisor.free_address().unwrap(),
            plain_address: supervisor.free_address().unwrap(),
        };
        let cluster = KafkaCluster {
            brokers: vec![host.secured_address.into()],
            security: build_security(&certificates),
        };
        let broker = host.start_broker().await;
        let fetch_metadata = || cluster.fetch_metadata(Duration::from_secs(1));
        broker.await_ready(TIMEOUT, fetch_metadata).await.unwrap();

        let connect_address = supervisor.free_address().unwrap();
        let worker = host.start_worker(connect_address);
        let endpoint = ConnectEndpoint {
            url: format!("http://{connect_address}").parse().unwrap(),
            account: None,
            ca_certificate: None,
        };
        let connect = ConnectClient::new(&endpoint).unwrap();
        worker.await_ready(TIMEOUT, || connect.list_connectors()).await.unwrap();
        Self {
            cluster,
            connect,
            connect_address,
            scram_address: host.scram_address,
            certificates,
            _processes: [worker, broker],
            _supervisor: supervisor,
        }
    }

    /// The `kafka` block of an environment file, without Connect.
    pub fn format_entry(&self, password: &str) -> String {
        format!(
            "kafka:\n  brokers: ['{}']\n  tls: {{ca_certificate: {}}}\n  \
             sasl: {{mechanism: PLAIN, user: etl, password: '{password}'}}\n",
            self.cluster.brokers[0],
            self.certificates.get_path("ca.crt")
        )
    }

    /// As [`Self::format_entry`], with SCRAM and a client certificate.
    pub fn format_scram_entry(&self) -> String {
        let [ca, certificate, key] =
            ["ca.crt", "server.crt", "server.key"].map(|name| self.certificates.get_path(name));
        format!(
            "kafka:\n  brokers: ['{}']\n  tls: {{ca_certificate: {ca}, certificate: {certificate}, key: {key}}}\n  \
             sasl: {{mechanism: SCRAM-SHA-512, user: etl, password: '{PASSWORD}'}}\n",
            self.scram_address
        )
    }

    pub fn format_entry_with_connect(&self) -> String {
        let entry = self.format_entry(PASSWORD);
        format!("{entry}  connect: {{url: 'http://{}'}}\n", self.connect_address)
    }

    /// Every topic and connector.
    pub async fn take_inventory(&self) -> Vec<String> {
        let metadata = self.cluster.fetch_metadata(TIMEOUT).await.unwrap();
        let mut names = Vec::from_iter(metadata.topics().iter().map(|topic| topic.name().to_owned()));
        names.extend(self.connect.list_connectors().await.unwrap());
        names.sort();
        names
    }
}

fn build_security(certificates: &Certificates) -> KafkaSecurity {
    KafkaSecurity {
        tls: Some(KafkaTls {
            ca_certificate: Some(certificates.get_path("ca.crt").into()),
            client_identity: None,
            verifies_host_name: true,
        }),
        sasl: Some(KafkaSasl {
            mechanism: SaslMechanism::Plain,
            account: Account {
                user: "etl".into(),
                password: PASSWORD.into(),
            },
        }),
    }
}
