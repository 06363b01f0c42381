//! The label of one attempt at a load.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::PipelineId;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pipeline_id: u128,
    /// Counts the attempts for one target, so that a state directory that is older than the topic shows.
    pub attempt_number: u64,
    /// Such a state directory would repeat the numbers.
    nonce: u64,
}

impl Label {
    pub fn generate(pipeline_id: PipelineId, attempt_number: u64) -> Self {
        Self {
            pipeline_id: pipeline_id.0,
            attempt_number,
            nonce: uuid::Uuid::new_v4().as_u64_pair().1,
        }
    }

    /// The inverse of `to_string`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split('-');
        Some(Self {
            pipeline_id: PipelineId::parse(fields.next()?)?.0,
            attempt_number: fields.next()?.parse().ok()?,
            nonce: u64::from_str_radix(fields.next()?, 16).ok()?,
        })
    }

    pub fn get_pipeline_id(self) -> PipelineId {
        PipelineId(self.pipeline_id)
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}-{}-{:x}",
            self.get_pipeline_id(),
            self.attempt_number,
            self.nonce
        )
    }
}
