//! The typed keys and values from which a fault's entry in a scenario is built.

mod arguments;
mod key;

pub(super) use arguments::Arguments;
pub(super) use key::{Key, KeyDefinition, define_keywords};
