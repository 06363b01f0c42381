//! The state as it is on disk. `postcard` stores no names, so the order and the types of the fields and variants in
//! these modules are the format. They never change once released: a new format gets a module of its own.
//!
//! The runtime's types are only converted to and from these, so they can change freely.

mod format_1;
mod format_2;
mod parts;

use std::ops::RangeInclusive;

use serde::de::DeserializeOwned;

use super::Change;

pub const CURRENT_FORMAT: u32 = 2;
pub const READABLE_FORMATS: RangeInclusive<u32> = 1..=CURRENT_FORMAT;

pub fn encode(changes: Vec<Change>) -> Vec<u8> {
    let stored: Vec<format_2::Change> = convert_all(changes);
    postcard::to_vec(&stored).expect("the state is plain data")
}

/// `None` if `payload` is not a list of changes in `format`.
pub fn decode(format: u32, payload: &[u8]) -> Option<Vec<Change>> {
    match format {
        1 => decode_as::<format_1::Change>(payload),
        2 => decode_as::<format_2::Change>(payload),
        _ => None,
    }
}

fn decode_as<Stored: DeserializeOwned + Into<Change>>(payload: &[u8]) -> Option<Vec<Change>> {
    postcard::from_bytes::<Vec<Stored>>(payload).ok().map(convert_all)
}

fn convert_all<A: Into<B>, B, Collection: FromIterator<B>>(items: impl IntoIterator<Item = A>) -> Collection {
    items.into_iter().map(Into::into).collect()
}

fn convert_pairs<A: Into<K>, B: Into<V>, K, V, Collection: FromIterator<(K, V)>>(
    pairs: impl IntoIterator<Item = (A, B)>,
) -> Collection {
    pairs
        .into_iter()
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

/// Declares a stored struct with the same field names as a runtime struct, and the conversions between the two.
/// Each field names its conversion, which must work in both directions.
macro_rules! stored_struct {
    ($name:ident for $runtime:path { $($field:ident: $kind:ty = $convert:expr),* $(,)? }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name {
            $(pub $field: $kind),*
        }

        impl From<$runtime> for $name {
            fn from(value: $runtime) -> Self {
                Self { $($field: $convert(value.$field)),* }
            }
        }

        impl From<$name> for $runtime {
            fn from(value: $name) -> Self {
                Self { $($field: $convert(value.$field)),* }
            }
        }
    };
}

/// Like [`stored_struct`], for an enum. `$variant { .. }` and `$variant(..)` name their fields, which go through `into`.
macro_rules! stored_enum {
    ($name:ident for $runtime:path {
        $($variant:ident $(($($item:ident: $item_kind:ty),*))? $({$($field:ident: $field_kind:ty),*})?),* $(,)?
    }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($variant $(($($item_kind),*))? $({$($field: $field_kind),*})?),*
        }

        const _: () = {
            type Runtime = $runtime;

            impl From<Runtime> for $name {
                fn from(value: Runtime) -> Self {
                    match value {
                        $(Runtime::$variant $(($($item),*))? $({$($field),*})? => {
                            Self::$variant $(($($item.into()),*))? $({$($field: $field.into()),*})?
                        })*
                    }
                }
            }

            impl From<$name> for Runtime {
                fn from(value: $name) -> Self {
                    match value {
                        $($name::$variant $(($($item),*))? $({$($field),*})? => {
                            Self::$variant $(($($item.into()),*))? $({$($field: $field.into()),*})?
                        })*
                    }
                }
            }
        };
    };
}

use {stored_enum, stored_struct};

fn convert_option<A: Into<B>, B>(value: Option<A>) -> Option<B> {
    value.map(Into::into)
}
