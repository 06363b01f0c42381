//! The value columns of an AGGREGATE KEY table: which types take a function, and what it computes.

use std::borrow::Cow;
use std::cmp;

use crate::error::{Outcome, require};
use crate::sql::{Aggregation, Model};
use crate::store::schema::Column;
use crate::value::{self, Type};

pub fn check_aggregation(model: Model, column: &Column) -> Outcome<()> {
    let name = &column.name;
    let keys_type = model.get_keys_type();
    let Some(aggregation) = column.aggregation else {
        require!(
            column.key || model != Model::Aggregate,
            "{keys_type} table should specify aggregate type for non-key column[{name}]"
        );
        return Ok(());
    };
    require!(!column.key, "Key column[{name}] should not specify aggregate type.");
    require!(
        model == Model::Aggregate,
        "{keys_type} table should not specify aggregate type for non-key column[{name}]"
    );
    let is_number = matches!(
        column.ty,
        Type::Integer { .. } | Type::Float | Type::Double | Type::Decimal { .. }
    );
    let is_compatible = match aggregation {
        Aggregation::Sum => is_number,
        Aggregation::Min | Aggregation::Max => is_number || column.ty.is_time() || column.ty.is_text(),
        Aggregation::Replace | Aggregation::ReplaceIfNotNull => true,
    };
    require!(
        is_compatible,
        "Aggregate type {} is not compatible with primitive type {}",
        aggregation.get_name(),
        column.ty.to_string().to_uppercase()
    );
    Ok(())
}

/// Every function but REPLACE ignores NULL.
pub fn aggregate_values<'a>(column: &Column, old: Option<&'a [u8]>, new: Option<&'a [u8]>) -> Option<Cow<'a, [u8]>> {
    let compare = |left: &&[u8], right: &&[u8]| column.ty.compare(left, right);
    let result = match (column.aggregation, old, new) {
        (None | Some(Aggregation::Replace), ..) => new,
        (Some(Aggregation::Sum), Some(old), Some(new)) => return value::add(column.ty, old, new).map(Cow::Owned),
        (Some(Aggregation::Min), Some(old), Some(new)) => Some(cmp::min_by(old, new, compare)),
        (Some(Aggregation::Max), Some(old), Some(new)) => Some(cmp::max_by(old, new, compare)),
        _ => new.or(old),
    };
    result.map(Cow::Borrowed)
}
