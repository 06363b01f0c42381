//! Which column is which in the stream.
//!
//! The stream gives a table's columns by name as they were then; the catalog gives them by number as they are now.
//! Names prove nothing, since a column can be renamed, or dropped and added again. But numbers only rise, and a
//! column that is alive before and after was alive in between, so order and types mostly leave one reading.

use super::pgoutput::{Attribute, Relation};
use super::table::{Column, Table};

/// A table as it was at some rows of the stream.
#[derive(Debug, PartialEq, Eq)]
pub struct Shape {
    pub table: Table,
    /// For each of its columns, the field of a streamed row that holds it.
    pub fields: Vec<Option<usize>>,
}

/// A column number, with the column as it was before the rows and as it is after them.
struct Slot<'a> {
    number: u16,
    before: Option<&'a Column>,
    after: Option<&'a Column>,
}

impl Slot<'_> {
    fn fits(&self, attribute: &Attribute) -> bool {
        match (self.before, self.after) {
            (Some(before), Some(after)) if before.stamp == after.stamp => {
                (&attribute.name, attribute.declared) == (&after.name, after.declared)
            }
            (None, None) => true,
            _ => self.as_of(attribute).is_some(),
        }
    }

    fn as_of(&self, attribute: &Attribute) -> Option<&Column> {
        [self.after, self.before]
            .into_iter()
            .flatten()
            .find(|column| column.declared == attribute.declared)
    }
}

/// The one shape between `before` and `after` that `relation` can have, if there is exactly one.
/// No [unlogged change](Table::unlogged_change) may lie between the two.
pub fn resolve(relation: &Relation, before: &Table, after: &Table) -> Option<Shape> {
    let slots: Vec<Slot> = (1..=after.last_number)
        .map(|number| Slot {
            number,
            before: before.column(number),
            after: after.column(number),
        })
        .filter(|slot| {
            slot.before
                .or(slot.after)
                .map_or(slot.number > before.last_number, |column| column.streamed)
        })
        .collect();
    let order = in_table_order(relation, before, after)?;
    let attributes: Vec<&Attribute> = order.iter().map(|field| &relation.columns[*field]).collect();
    let chosen = only_reading(&attributes, &slots)?;

    let mut columns: Vec<(Column, Option<usize>)> = Vec::new();
    for ((slot, attribute), field) in chosen.iter().zip(attributes).zip(order) {
        // A column that came and went unseen has no known type, and nothing of it is left to replicate.
        let Some(column) = slot.as_of(attribute) else { continue };
        let is_current = slot
            .after
            .is_some_and(|after| (&after.name, after.declared) == (&attribute.name, attribute.declared));
        let stamp = if is_current { column.stamp } else { 0 };
        columns.push((
            Column {
                name: attribute.name.clone(),
                stamp,
                ..column.clone()
            },
            Some(field),
        ));
    }
    let unstreamed = before
        .columns
        .iter()
        .filter(|column| !column.streamed && after.column(column.number).is_some());
    columns.extend(unstreamed.map(|column| (column.clone(), None)));
    columns.sort_by_key(|(column, _)| column.number);
    let (columns, fields) = columns.into_iter().unzip();
    let last_number = before.last_number.max(chosen.last().map_or(0, |slot| slot.number));
    Some(Shape {
        table: Table {
            name: before.name.clone(),
            columns,
            last_number,
            ..after.clone()
        },
        fields,
    })
}

/// The fields of `relation` by column number. A partition with an order of its own can only be matched by name,
/// which is safe as long as no column has been renamed or dropped.
fn in_table_order(relation: &Relation, before: &Table, after: &Table) -> Option<Vec<usize>> {
    let mut order: Vec<usize> = (0..relation.columns.len()).collect();
    if after.leaf(relation.oid)?.aligned {
        return Some(order);
    }
    let is_unmoved = |old: &Column| after.column(old.number).is_some_and(|new| new.name == old.name);
    let number = |attribute: &Attribute| after.columns.iter().position(|column| column.name == attribute.name);
    let numbers: Vec<usize> = relation.columns.iter().map(number).collect::<Option<_>>()?;
    order.sort_by_key(|field| numbers[*field]);
    before.columns.iter().all(is_unmoved).then_some(order)
}

/// Matches attributes to slots in order. A slot may be passed over only if its column is gone by now, and may be
/// left over at the end also if it was not there yet.
fn only_reading<'a>(attributes: &[&Attribute], slots: &'a [Slot<'a>]) -> Option<Vec<&'a Slot<'a>>> {
    // readings[a][s]: in how many ways attributes[a..] fit slots[s..].
    let mut readings = vec![vec![0u8; slots.len() + 1]; attributes.len() + 1];
    let is_kept = |slot: &Slot| slot.before.is_some() && slot.after.is_some();
    readings[attributes.len()][slots.iter().rposition(is_kept).map_or(0, |last| last + 1)..].fill(1);
    for (a, attribute) in attributes.iter().enumerate().rev() {
        for (s, slot) in slots.iter().enumerate().rev() {
            let taking = if readings[a + 1][s + 1] > 0 && slot.fits(attribute) {
                readings[a + 1][s + 1]
            } else {
                0
            };
            let passing = if slot.after.is_none() { readings[a][s + 1] } else { 0 };
            readings[a][s] = taking.saturating_add(passing);
        }
    }
    let mut chosen = Vec::new();
    for (s, slot) in slots.iter().enumerate() {
        let a = chosen.len();
        if a < attributes.len() && readings[a + 1][s + 1] > 0 && slot.fits(attributes[a]) {
            chosen.push(slot);
        }
    }
    (readings[0][0] == 1).then_some(chosen)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;
    use crate::model::{ColumnType, Fill, TableName};
    use crate::source::postgres::pgoutput::DeclaredType;
    use crate::source::postgres::table::{Form, Leaf};
    use crate::source::postgres::value::Codec;

    #[derive(Debug, Clone)]
    enum Ddl {
        Add(&'static str, u32),
        Drop(Index),
        Rename(Index, &'static str),
    }

    fn empty() -> Table {
        Table {
            oid: 1,
            name: TableName {
                database: "d".into(),
                schema: None,
                table: "t".into(),
            },
            partitioned: false,
            columns: Vec::new(),
            last_number: 0,
            key: Vec::new(),
            deferrable_key: false,
            unique_keys: Vec::new(),
            leaves: vec![Leaf {
                oid: 1,
                file: 1,
                attached_by: Vec::new(),
                born_attached: true,
                aligned: true,
            }],
            membership: 0,
        }
    }

    /// The table before the first statement and after each.
    fn history(statements: &[Ddl]) -> Vec<Table> {
        let mut history = vec![empty()];
        for (stamp, statement) in (1..).zip(statements) {
            let mut table = history.last().unwrap().clone();
            let (count, is_free) = (table.columns.len(), |name| {
                table.columns.iter().all(|column| column.name != name)
            });
            match statement {
                Ddl::Add(name, oid) if is_free(*name) => {
                    table.last_number += 1;
                    let form = Form {
                        kind: ColumnType::Int,
                        codec: Codec::Verbatim,
                        base: Default::default(),
                        spellings: Vec::new(),
                    };
                    let (number, declared) = (
                        table.last_number,
                        DeclaredType {
                            oid: *oid,
                            modifier: -1,
                        },
                    );
                    let (name, fill) = ((*name).into(), Fill::Null);
                    table.columns.push(Column {
                        number,
                        name,
                        declared,
                        form,
                        fill,
                        stamp,
                        generated_by: None,
                        streamed: true,
                    });
                }
                Ddl::Drop(at) if count > 0 => drop(table.columns.remove(at.index(count))),
                Ddl::Rename(at, name) if count > 0 && is_free(*name) => {
                    let column = &mut table.columns[at.index(count)];
                    (column.name, column.stamp) = ((*name).into(), stamp);
                }
                _ => {}
            }
            history.push(table);
        }
        history
    }

    fn relation(table: &Table) -> Relation {
        let attribute = |column: &Column| Attribute {
            name: column.name.clone(),
            declared: column.declared,
            in_identity: false,
        };
        Relation {
            oid: 1,
            schema: String::new(),
            name: String::new(),
            columns: table.columns.iter().map(attribute).collect(),
        }
    }

    fn statements(with_drops: bool) -> impl Strategy<Value = Vec<Ddl>> {
        let name = || prop::sample::select(&["a", "b", "c", "d", "e"][..]);
        let statement = prop_oneof![
            3 => (name(), 0..2u32).prop_map(|(name, oid)| Ddl::Add(name, oid)),
            1 => (any::<Index>(), name()).prop_map(|(at, name)| Ddl::Rename(at, name)),
            1 => any::<Index>().prop_map(move |at| if with_drops { Ddl::Drop(at) } else { Ddl::Add("f", 0) }),
        ];
        prop::collection::vec(statement, 1..12)
    }

    /// Three moments in order: before the rows, at them, and after them.
    fn moments(history: &[Table], picks: [Index; 3]) -> [&Table; 3] {
        let mut picks = picks.map(|pick| pick.index(history.len()));
        picks.sort_unstable();
        picks.map(|pick| &history[pick])
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_field_is_never_given_to_the_wrong_column(statements in statements(true), picks: [Index; 3]) {
            let history = history(&statements);
            let [before, then, after] = moments(&history, picks);
            if let Some(shape) = resolve(&relation(then), before, after) {
                for (column, field) in shape.table.columns.iter().zip(&shape.fields) {
                    prop_assert_eq!(column.number, then.columns[field.unwrap()].number);
                }
                let survivors = then.columns.iter().filter(|column| after.column(column.number).is_some());
                prop_assert!(survivors.into_iter().all(|column| shape.table.column(column.number).is_some()));
            }
        }

        #[test]
        fn adding_and_renaming_columns_never_leaves_doubt(statements in statements(false), picks: [Index; 3]) {
            let history = history(&statements);
            let [before, then, after] = moments(&history, picks);

            let shape = resolve(&relation(then), before, after);
            prop_assert_eq!(shape.map(|shape| relation(&shape.table)), Some(relation(then)));
        }
    }
}
