//! One connection from a stage to a broker. The proxy listens at the address that the broker advertises to that stage.

use std::io;

use tokio::net::TcpStream;

use super::Link;
use crate::env::kafka::ProxiedListener;
use crate::model::KafkaClient;

/// The link between one stage and one broker.
pub struct BrokerLink {
    pub listener: ProxiedListener,
    pub link: Link,
}

impl BrokerLink {
    /// The link's payload is whatever travels in the direction of the rows.
    pub(super) async fn relay(&self, client: &mut TcpStream) -> io::Result<()> {
        let mut broker = super::connect(&self.listener.upstream).await?;
        let (sender, receiver) = match self.listener.client {
            KafkaClient::Capture => (client, &mut broker),
            KafkaClient::Apply => (&mut broker, client),
        };
        let (from_sender, to_sender) = sender.split();
        let (from_receiver, to_receiver) = receiver.split();
        let payload = self.link.relay_payload(from_sender, to_receiver);
        let control = self.link.relay_control(from_receiver, to_sender);
        tokio::try_join!(payload, control).map(drop)
    }
}
