//! The comment that marks a publication as made by cdcbench. Unlike a claim, it outlives the state directory.

use std::collections::BTreeSet;

use postgres_protocol::escape::{escape_identifier, escape_literal};

const PREFIX: &str = "Managed by cdcbench replicate";
const SLOTS_PREFIX: &str = " for slots: ";
const DESTINATIONS_PREFIX: &str = "; destinations: ";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PublicationComment {
    /// The slots of the pipelines that use the publication. Empty if a release with state format 1 wrote the comment.
    pub slots: BTreeSet<String>,
    /// Digests of where those pipelines have sent their rows.
    pub destinations: BTreeSet<String>,
}

impl PublicationComment {
    pub fn for_pipeline(slot: &str, destination: &str) -> Self {
        Self {
            slots: BTreeSet::from([slot.to_owned()]),
            destinations: BTreeSet::from([destination.to_owned()]),
        }
    }

    /// `None` if cdcbench did not write `text`.
    pub fn parse(text: &str) -> Option<Self> {
        let rest = text.strip_prefix(PREFIX)?;
        if rest.is_empty() {
            return Some(Self::default());
        }
        let (slots, destinations) = rest.strip_prefix(SLOTS_PREFIX)?.split_once(DESTINATIONS_PREFIX)?;
        let parse_list = |list: &str| list.split(", ").map(str::to_owned).collect();
        Some(Self {
            slots: parse_list(slots),
            destinations: parse_list(destinations),
        })
    }

    pub fn build_statement(&self, publication: &str) -> String {
        let join_list = |list: &BTreeSet<String>| Vec::from_iter(list.iter().map(String::as_str)).join(", ");
        let slots = join_list(&self.slots);
        let destinations = join_list(&self.destinations);
        let text = if slots.is_empty() {
            PREFIX.to_owned()
        } else {
            format!("{PREFIX}{SLOTS_PREFIX}{slots}{DESTINATIONS_PREFIX}{destinations}")
        };
        format!(
            "COMMENT ON PUBLICATION {} IS {}",
            escape_identifier(publication),
            escape_literal(&text)
        )
    }
}
