//! The settings of a private broker, as a process or in a container.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use crate::engine::Address;

/// One listener of a broker.
pub struct Listener {
    pub name: String,
    pub bound: Address,
    pub advertised: Address,
}

impl Listener {
    pub fn new(name: &str, bound: &Address, advertised: &Address) -> Self {
        Self {
            name: name.to_owned(),
            bound: bound.clone(),
            advertised: advertised.clone(),
        }
    }
}

pub fn choose_replication_factor(broker_count: NonZeroU32) -> u32 {
    broker_count.get().min(3)
}

/// A UUID as Kafka writes one. The cleared bit keeps it from starting with `-`, which would pass for an option.
pub fn create_cluster_id() -> String {
    BASE64_URL_SAFE_NO_PAD.encode((rand::random::<u128>() >> 1).to_be_bytes())
}

pub struct BrokerSettings<'a> {
    /// From 1.
    pub number: u32,
    pub partition_count: Option<NonZeroU32>,
    /// The brokers reach each other through the first.
    pub listeners: &'a [Listener],
    /// One for each broker of the cluster, although not every broker is a controller.
    pub controller_addresses: &'a [Address],
}

impl BrokerSettings<'_> {
    /// What `server.properties` holds, apart from `log.dirs`.
    pub fn list_properties(&self) -> BTreeMap<&'static str, String> {
        let broker_count = NonZeroU32::new(self.controller_addresses.len() as u32).unwrap_or(NonZeroU32::MIN);
        let replication_factor = choose_replication_factor(broker_count);
        // A quorum of two would not outlive either of its voters.
        let voter_count = if broker_count.get() >= 3 { 3 } else { 1 };
        let voter_addresses = &self.controller_addresses[..voter_count];
        let voters = (1..)
            .zip(voter_addresses)
            .map(|(id, address)| format!("{id}@{address}"));
        let own_controller = voter_addresses.get(self.number as usize - 1);
        let min_in_sync_count = if replication_factor == 3 { 2 } else { 1 };

        let mut bound = self.format_listeners(|listener| format!("{}://{}", listener.name, listener.bound));
        let mut roles = "broker".to_owned();
        if let Some(address) = own_controller {
            bound += &format!(",CONTROLLER://{address}");
            roles += ",controller";
        }
        let advertised = self.format_listeners(|listener| format!("{}://{}", listener.name, listener.advertised));
        let protocols = self.format_listeners(|listener| format!("{}:PLAINTEXT", listener.name));

        let mut properties = BTreeMap::from([
            ("node.id", self.number.to_string()),
            ("process.roles", roles),
            ("controller.quorum.voters", Vec::from_iter(voters).join(",")),
            ("controller.listener.names", "CONTROLLER".to_owned()),
            ("listeners", bound),
            ("advertised.listeners", advertised),
            ("listener.security.protocol.map", protocols + ",CONTROLLER:PLAINTEXT"),
            ("inter.broker.listener.name", self.listeners[0].name.clone()),
        ]);
        properties.extend(self.partition_count.map(|count| ("num.partitions", count.to_string())));
        for key in REPLICATION_KEYS {
            properties.insert(key, replication_factor.to_string());
        }
        for key in ["min.insync.replicas", "transaction.state.log.min.isr"] {
            properties.insert(key, min_in_sync_count.to_string());
        }
        properties.extend(SMALL_CLUSTER_SETTINGS.map(|(key, value)| (key, value.to_owned())));
        properties
    }

    fn format_listeners(&self, format: impl Fn(&Listener) -> String) -> String {
        Vec::from_iter(self.listeners.iter().map(format)).join(",")
    }
}

const REPLICATION_KEYS: [&str; 3] = [
    "default.replication.factor",
    "offsets.topic.replication.factor",
    "transaction.state.log.replication.factor",
];

/// They shorten the start and save memory. None bears on how fast messages pass.
const SMALL_CLUSTER_SETTINGS: [(&str, &str); 6] = [
    ("offsets.topic.num.partitions", "1"),
    ("transaction.state.log.num.partitions", "1"),
    ("group.initial.rebalance.delay.ms", "0"),
    ("group.min.session.timeout.ms", "1000"),
    ("broker.heartbeat.interval.ms", "500"),
    ("log.cleaner.dedupe.buffer.size", "8388608"),
];

#[cfg(test)]
mod tests {
    use super::*;

    fn list_properties(number: u32, broker_count: u16) -> BTreeMap<&'static str, String> {
        let build_address = |port| Address { host: "h".into(), port };
        let listener = Listener::new("CAPTURE", &build_address(10), &build_address(20));
        let settings = BrokerSettings {
            number,
            partition_count: None,
            listeners: &[listener],
            controller_addresses: &Vec::from_iter((1..=broker_count).map(build_address)),
        };
        settings.list_properties()
    }

    #[test]
    fn the_quorum_has_one_or_three_voters() {
        let second_of_two = list_properties(2, 2);
        assert_eq!(second_of_two["controller.quorum.voters"], "1@h:1");
        assert_eq!(second_of_two["process.roles"], "broker");
        assert_eq!(second_of_two["listeners"], "CAPTURE://h:10");

        let third_of_four = list_properties(3, 4);
        assert_eq!(third_of_four["controller.quorum.voters"], "1@h:1,2@h:2,3@h:3");
        assert_eq!(third_of_four["listeners"], "CAPTURE://h:10,CONTROLLER://h:3");
        assert_eq!(third_of_four["advertised.listeners"], "CAPTURE://h:20");
        assert_eq!(third_of_four["default.replication.factor"], "3");
        assert_eq!(third_of_four["min.insync.replicas"], "2");
    }
}
