//! The alterations that are known to leave stored values as they are. Any other is followed by a repair.

use super::ddl::{Clause, ColumnSpec, Mode};
use super::table::{Charset, Column, Origin, Storage, Table, Type, same_name};

/// Whether redefining the column at `index` of `old` by `spec`, which gives `now`, keeps its values and their order.
pub fn keeps_column_values(old: &Table, index: usize, spec: &ColumnSpec, now: &Column, mode: Mode) -> bool {
    let was = &old.columns[index];
    let fails_on_null = mode.is_strict && !matches!(now.storage.data_type, Type::Timestamp(_));
    let keeps_nulls = !was.nullable || now.nullable || fails_on_null;
    // Collations are not recorded, so a collated key may sort differently.
    let keeps_order = !(was.storage.is_collated() && old.identity().contains(&index));
    let keeps_range = mode.is_strict || !(spec.has_unrecorded_limits || may_shorten_text(was, now));
    let keeps_strings = mode.has_plain_strings || was.storage.charset.is_none();
    was.storage.widens_to(&now.storage)
        && !spec.has_unknown_attribute
        && keeps_origin(was, spec)
        && keeps_nulls
        && keeps_order
        && keeps_range
        && keeps_strings
}

/// Like [`keeps_column_values`] for a source that cannot repair a table, and so must not reject a narrower type or
/// another character set. In strict mode, those fail the statement if they would change a value.
pub fn keeps_values_in_strict_mode(was: &Column, spec: &ColumnSpec) -> bool {
    let is_binary = spec.charset.as_ref().is_some_and(Charset::is_binary);
    let fills_nulls = was.nullable && !spec.nullable && matches!(spec.data_type, Type::Timestamp(_));
    let is_lossless = match (&was.storage.data_type, &spec.data_type) {
        (Type::Flag | Type::Integer { .. }, Type::Flag | Type::Integer { .. } | Type::Decimal { .. })
        | (Type::Char(_) | Type::VarChar(_) | Type::Text(_) | Type::Enum(_), Type::VarChar(_) | Type::Text(_)) => true,
        (Type::Char(_), Type::Char(_)) if !is_binary => true,
        (Type::Decimal { scale: from, .. }, Type::Decimal { scale: to, .. })
        | (Type::DateTime(from), Type::DateTime(to))
        | (Type::Timestamp(from), Type::Timestamp(to)) => from <= to,
        (Type::Enum(from), Type::Enum(to)) => {
            let is_respelled = |old: &String| to.iter().any(|new| new != old && same_name(new, old));
            !from.iter().any(is_respelled)
        }
        _ => was.storage.widens_to(&Storage {
            data_type: spec.data_type.clone(),
            charset: was.storage.charset.clone(),
        }),
    };
    is_lossless && was.storage.is_binary() == is_binary && !fills_nulls && keeps_origin(was, spec)
}

fn keeps_origin(was: &Column, spec: &ColumnSpec) -> bool {
    spec.origin == Origin::Written || (spec.origin == was.origin && spec.origin != Origin::Generated)
}

/// The server can pick a TEXT one size larger than the recorded one, to fit the character set.
fn may_shorten_text(was: &Column, now: &Column) -> bool {
    const LONGTEXT: u8 = 4;
    match (&was.storage.data_type, &now.storage.data_type) {
        (Type::Text(from), Type::Text(to)) => from == to && *to < LONGTEXT,
        _ => false,
    }
}

/// Whether the generated columns that are in both `old` and `new` keep their values. Their expressions are not
/// recorded, so each is taken to depend on every column, and on the session if the table is rebuilt.
pub fn keeps_generated_values(old: &Table, new: &Table, clauses: &[Clause], mode: Mode) -> bool {
    let is_retained = |column: &Column| new.columns.iter().any(|other| other.id == column.id);
    if !old
        .columns
        .iter()
        .any(|column| column.origin == Origin::Generated && is_retained(column))
    {
        return true;
    }
    let redefines_column = clauses
        .iter()
        .any(|clause| matches!(clause, Clause::ChangeColumn { .. }));
    let is_name_reused = |now: &Column| {
        old.columns
            .iter()
            .any(|was| was.id != now.id && same_name(&was.name, &now.name))
    };
    mode.has_plain_strings && !mode.uses_time_zone && !redefines_column && !new.columns.iter().any(is_name_reused)
}

/// Whether the definition that adds the column `name` has the last word on its default.
pub fn keeps_added_default(name: &str, clauses: &[Clause]) -> bool {
    !clauses.iter().any(|clause| match clause {
        Clause::AlterColumn(other) | Clause::ChangeColumn { old: other, .. } => same_name(name, other),
        _ => false,
    })
}
