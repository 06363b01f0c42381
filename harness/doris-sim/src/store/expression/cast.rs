//! Casts between the types of expressions. A value that does not fit becomes NULL.

use jiff::tz::TimeZone;

use super::{Node, Value, encode_boolean};
use crate::error::{DorisError, Outcome};
use crate::value::{Type, take_characters, to_float};

impl Node {
    pub fn cast(self, to: Type, zone: &TimeZone) -> Outcome<Self> {
        let from = self.ty;
        if self.is_null_literal() || from == to || to == Type::String {
            return Ok(Self { ty: to, ..self });
        }
        let is_implemented = match from {
            Type::Json => to.is_text(),
            _ if from.is_time() => to.is_text() || to.is_time(),
            _ => true,
        };
        if !is_implemented {
            return Err(DorisError::not_implemented(format_args!("a cast from {from} to {to}")));
        }
        let zone = zone.clone();
        Ok(Self::from_strict_function(to, vec![self], move |values| {
            Ok(cast_value(&values[0], from, to, &zone))
        }))
    }
}

fn cast_value(value: &[u8], from: Type, to: Type, zone: &TimeZone) -> Value {
    if let Some(length) = to.length() {
        return Some(take_characters(value, length).to_vec());
    }
    match (from, to) {
        _ if from.is_text() => {
            let mut result = Vec::new();
            to.cast_field(value, zone, &mut result)?;
            Some(result)
        }
        (_, Type::Boolean) => Some(encode_boolean(to_float(value)? != 0.0)),
        // The printed value can have an exponent, which the integer parser rejects.
        (Type::Float | Type::Double, Type::Integer { .. }) => {
            to.value_of(format!("{:.0}", to_float(value)?.trunc()).as_bytes())
        }
        _ => to.convert_value(from, value),
    }
}
