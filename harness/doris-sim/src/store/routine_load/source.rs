//! The properties after FROM KAFKA.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::Properties;
use crate::error::{DorisError, Outcome, doris_error, require};

const CLIENT_PREFIX: &str = "property.";
const DEFAULT_OFFSETS: &str = "kafka_default_offsets";
/// Doris ignores all but the first four in a job for one table, `kafka_default_offsets` among them.
const KNOWN_KEYS: &str = "kafka_broker_list kafka_topic kafka_partitions kafka_offsets kafka_default_offsets \
    kafka_table_name_location kafka_table_name_format kafka_text_table_name_field_index \
    kafka_text_table_name_field_delimiter";
/// The settings of librdkafka that name no host, file or command.
const CLIENT_KEYS: &str = "group.id client.id isolation.level enable.partition.eof fetch.min.bytes fetch.max.bytes \
    fetch.wait.max.ms max.partition.fetch.bytes fetch.message.max.bytes session.timeout.ms";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Position {
    Beginning,
    #[default]
    End,
    Offset(i64),
    /// Milliseconds since 1970.
    Time(i64),
}

#[derive(Clone, Default)]
pub struct KafkaSource {
    pub brokers: String,
    pub topic: String,
    /// Without their prefix.
    pub custom_properties: Properties,
    /// Where a partition starts that the job finds by itself.
    pub default_position: Position,
}

impl KafkaSource {
    /// Applies a CREATE's or an ALTER's properties, and returns the partitions that they list.
    pub fn apply_properties(&mut self, properties: &Properties, zone: &TimeZone) -> Outcome<Vec<(i32, Position)>> {
        let mut custom_properties = read_custom_properties(properties)?;
        for (name, field) in [
            ("kafka_broker_list", &mut self.brokers),
            ("kafka_topic", &mut self.topic),
        ] {
            if let Some(value) = properties.get(name) {
                *field = value.replace(' ', "");
            }
            require!(!field.is_empty(), "{name} is a required property");
        }
        let offsets = properties.get("kafka_offsets");
        if offsets.is_none() {
            // So an ALTER that does not repeat the default offset resets it.
            custom_properties
                .entry(DEFAULT_OFFSETS.into())
                .or_insert("OFFSET_END".into());
        }
        if let Some(text) = custom_properties.get(DEFAULT_OFFSETS) {
            let position = parse_position(text, zone).filter(|position| !matches!(position, Position::Offset(_)));
            self.default_position = position.ok_or_else(|| {
                doris_error!("{DEFAULT_OFFSETS} can only be set to OFFSET_BEGINNING, OFFSET_END or date time")
            })?;
        }
        self.custom_properties.extend(custom_properties);

        let mut partitions = Vec::new();
        for text in properties
            .get("kafka_partitions")
            .into_iter()
            .flat_map(|list| list.split(','))
        {
            let partition = text.trim().parse::<i32>();
            partitions.push(partition.map_err(|_| doris_error!("For input string: \"{text}\""))?);
        }
        let positions = match offsets {
            Some(list) => parse_positions(list, zone)?,
            None => vec![self.default_position; partitions.len()],
        };
        require!(
            positions.len() == partitions.len(),
            "Partitions number should be equals to offsets number"
        );
        Ok(partitions.into_iter().zip(positions).collect())
    }

    /// Those that go to librdkafka.
    pub fn list_client_properties(&self) -> impl Iterator<Item = (&String, &String)> {
        self.custom_properties
            .iter()
            .filter(|(name, _)| *name != DEFAULT_OFFSETS)
    }
}

fn read_custom_properties(properties: &Properties) -> Outcome<Properties> {
    let mut custom_properties = Properties::new();
    for (key, value) in properties {
        let Some(name) = key.strip_prefix(CLIENT_PREFIX) else {
            let is_known = KNOWN_KEYS.split_whitespace().any(|known| known == key);
            require!(is_known, "{key} is invalid kafka property or can not be set");
            continue;
        };
        if name != DEFAULT_OFFSETS && !CLIENT_KEYS.split_whitespace().any(|known| known == name) {
            return Err(DorisError::not_implemented(format_args!("the Kafka property {name}")));
        }
        custom_properties.insert(name.to_owned(), value.clone());
    }
    Ok(custom_properties)
}

fn parse_positions(list: &str, zone: &TimeZone) -> Outcome<Vec<Position>> {
    let positions: Option<Vec<_>> = list.split(',').map(|text| parse_position(text.trim(), zone)).collect();
    let positions = positions.ok_or_else(|| doris_error!("kafka_offsets must be an integer or a date time"))?;
    let times = positions
        .iter()
        .filter(|position| matches!(position, Position::Time(_)));
    require!(
        [0, positions.len()].contains(&times.count()),
        "The offset of the partition cannot be specified by the timestamp and the offset at the same time"
    );
    Ok(positions)
}

fn parse_position(text: &str, zone: &TimeZone) -> Option<Position> {
    if let Ok(time) = DateTime::strptime("%Y-%m-%d %H:%M:%S", text) {
        return Some(Position::Time(zone.to_timestamp(time).ok()?.as_millisecond()));
    }
    match text.to_uppercase().as_str() {
        "OFFSET_BEGINNING" => Some(Position::Beginning),
        "OFFSET_END" => Some(Position::End),
        digits => digits
            .parse::<i64>()
            .ok()
            .filter(|offset| *offset >= 0)
            .map(Position::Offset),
    }
}
