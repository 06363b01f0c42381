//! Which stream writes a table, when its capture has moved it to another topic or has replaced another producer.

use super::StampedMessage;
use crate::kafka::protocol::{Kind, StreamSchema};
use crate::model::{Error, Result};
use crate::source::kafka::Settings;
use crate::source::kafka::conflict::UnloggedChange;
use crate::source::kafka::location::Location;
use crate::source::kafka::state::SavedState;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    Uncontested,
    /// Doris has the rows of a producer that has been forgotten now.
    TakenOver,
    /// The table has moved to another topic since this message, and that topic's copy has what it says.
    Superseded,
}

/// `schema` is that of `message`.
pub fn claim_table(
    schema: &StreamSchema,
    message: &StampedMessage,
    location: Location,
    state: &mut SavedState,
    settings: &Settings,
) -> Result<Claim> {
    let name = &schema.name;
    let mut has_predecessor = state.tables.remove(name).is_some();
    let other_streams = state
        .streams
        .0
        .iter_mut()
        .filter(|(id, _)| **id != message.stamp.stream);
    for (_, other) in other_streams {
        let Some(other_table) = &other.table else { continue };
        if other_table
            .get_declared_schema()
            .is_none_or(|declared| declared.name != *name)
        {
            continue;
        }
        let origin = other_table.get_origin();
        let has_same_source =
            origin.source_address == schema.origin.source_address && origin.source_table == schema.origin.source_table;
        if !has_same_source && settings.kafka.topics.matches(&other.topic) {
            return Err(Error::stop(
                format_args!(
                    "table {name}, at {location}: another source's table of this name is in topic {}",
                    other.topic
                ),
                "read each capture's topics with a pipeline of its own, or give one of the tables another name with a \
                 route in its capture",
            ));
        }
        if has_same_source && message.timestamp_ms < other.last_timestamp_ms {
            return Ok(Claim::Superseded);
        }
        other.table = None;
        has_predecessor = true;
    }
    if !has_predecessor {
        return Ok(Claim::Uncontested);
    }
    if message.stamp.kind != Kind::SchemaWithCopy {
        let change = UnloggedChange::Rows("its messages go on in this topic with no copy of its rows".into());
        settings.report(change, name, location)?;
        return Ok(Claim::Uncontested);
    }
    Ok(Claim::TakenOver)
}
