//! Faults: how they are declared, when they fire, and the proxies through which links are broken.

mod active;
mod capabilities;
mod context;
mod declared;
mod definition;
mod execution;
mod injector;
mod kind;
mod link;
mod node;
mod proxy;
mod syntax;
mod trigger;
mod validation;

pub use capabilities::{FaultCapabilities, FaultRequirements};
pub use context::FaultContext;
pub use declared::Declared;
pub use injector::{Injector, Record};
pub use proxy::{Links, Load, Tamper, Tampered, Upstreams};
pub use validation::{RejectedFault, check_completion, check_support};
