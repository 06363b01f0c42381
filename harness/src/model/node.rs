//! What a fault can kill or pause, and how a scenario names it.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

/// A server, a pipeline stage or one of a stage's processes. A call that has nothing to do succeeds.
#[async_trait]
pub trait Node: Send + Sync {
    /// Starts whatever is not running, from the state that it saved. It does not wait until that is ready.
    async fn start(&self) -> Result<()>;

    /// Ends it as an operator would.
    async fn stop(&self) -> Result<()>;

    /// Ends it with no warning.
    async fn kill(&self) -> Result<()>;

    /// Suspends it with its connections and memory intact.
    async fn pause(&self) -> Result<()>;

    async fn resume(&self) -> Result<()>;
}

/// Letter case, spaces, hyphens and underscores make no difference to a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeName(Arc<str>);

impl NodeName {
    const PIPELINE: &str = "pipeline";

    pub fn new(text: &str) -> Self {
        Self(text.to_lowercase().replace([' ', '-', '_'], "").into())
    }

    /// All stages together. The only stage of a pipeline has this name too.
    pub fn for_pipeline() -> Self {
        Self::new(Self::PIPELINE)
    }

    pub fn is_pipeline(&self) -> bool {
        self.as_str() == Self::PIPELINE
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for NodeName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}
