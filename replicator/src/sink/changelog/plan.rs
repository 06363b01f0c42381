//! What a stream must publish so that it follows a source table's schema. No I/O.
//!
//! A consumer knows only what the messages say. So when a change gives existing rows other values or other names for
//! them, every row is sent again.

use jiff::Timestamp;

use crate::config::ChangeKind;
use crate::kafka::protocol::{StreamColumn, StreamOrigin, StreamSchema};
use crate::model::{Column, ColumnType, Fill, TableName, TableSchema};
use crate::sink::plan::find_predecessor;

pub struct SchemaChange<'a> {
    /// `None` for a new stream.
    pub published: Option<&'a StreamSchema>,
    /// The table of `published` has been dropped.
    pub is_dropped: bool,
    /// The source's schema as it was last followed, if its column ids can be compared with those of `new`.
    pub baseline: Option<&'a TableSchema>,
    pub new: &'a TableSchema,
    pub holds_instants: &'a dyn Fn(&Column) -> bool,
}

/// Whether every row must be sent again, and where its values come from. Later variants cost more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CopyNeed {
    None,
    /// They follow from the rows that were sent.
    FromSentRows,
    FromSource,
}

#[derive(Debug)]
pub struct SchemaPlan {
    pub schema: StreamSchema,
    /// The stream has no rows afterwards, so a copy needs no sweep.
    pub starts_empty: bool,
    /// The rows that were sent have another key, and must be removed first.
    pub needs_reset: bool,
    pub copy_need: CopyNeed,
    /// What the source did to the table, as far as that is known.
    pub change_kinds: Vec<ChangeKind>,
}

impl SchemaChange<'_> {
    /// `origin` names this pipeline. Its other fields are taken from the published schema.
    pub fn plan(&self, name: TableName, mut origin: StreamOrigin) -> SchemaPlan {
        if let Some(published) = self.published {
            origin.next_column_id = published.origin.next_column_id;
            origin.former_column_names = published.origin.former_column_names.clone();
        }
        let columns = self
            .new
            .columns
            .iter()
            .map(|column| self.build_column(column, &mut origin));
        let schema = StreamSchema {
            name,
            lineage: self.choose_lineage(),
            columns: columns.collect(),
            key: self.new.key.clone(),
            unique_keys: self.new.unique_keys.clone(),
            origin,
        };
        match self.published.filter(|_| !self.is_dropped) {
            Some(published) => self.compare(published, schema),
            None => SchemaPlan {
                schema,
                starts_empty: true,
                needs_reset: false,
                copy_need: CopyNeed::FromSource,
                change_kinds: Vec::new(),
            },
        }
    }

    /// `None` unless the published schema is the baseline's. A crash can come between saving one and publishing it.
    fn get_published_baseline(&self) -> Option<&TableSchema> {
        let published = self.published.filter(|_| !self.is_dropped)?;
        let published_columns = published.columns.iter().map(|column| (&column.name, column.kind));
        self.baseline.filter(|baseline| {
            let baseline_columns = baseline.columns.iter().map(|column| (&column.name, column.kind));
            baseline.key == published.key && baseline_columns.eq(published_columns)
        })
    }

    fn choose_lineage(&self) -> u64 {
        let Some(published) = self.published else {
            // It differs from that of any earlier epoch.
            return Timestamp::now().as_millisecond().unsigned_abs();
        };
        let is_replaced = self.baseline.is_some_and(|old| old.lineage != self.new.lineage);
        published.lineage + u64::from(self.is_dropped || is_replaced)
    }

    fn find_published_column(&self, column: &Column) -> Option<&StreamColumn> {
        let old_name = match self.get_published_baseline() {
            Some(baseline) => &find_predecessor(baseline, self.new, column)?.name,
            None => &column.name,
        };
        let published = self.published.filter(|_| !self.is_dropped)?;
        published.columns.iter().find(|old| old.name == *old_name)
    }

    fn build_column(&self, column: &Column, origin: &mut StreamOrigin) -> StreamColumn {
        let (id, fill) = match self.find_published_column(column) {
            Some(old) => (old.id, old.fill.clone()),
            None => {
                origin.next_column_id += 1;
                (origin.next_column_id - 1, column.fill.clone())
            }
        };
        StreamColumn {
            id,
            name: column.name.clone(),
            kind: column.kind,
            is_instant: (self.holds_instants)(column),
            fill,
        }
    }

    fn compare(&self, old: &StreamSchema, mut schema: StreamSchema) -> SchemaPlan {
        let mut change_kinds = Vec::new();
        for old_column in &old.columns {
            let successor = schema.columns.iter().find(|column| column.id == old_column.id);
            if successor.is_none() {
                change_kinds.push(ChangeKind::DropColumn);
            }
            if successor.is_none_or(|column| column.name != old_column.name) {
                let former_names = &mut schema.origin.former_column_names;
                former_names.insert(old_column.name.to_lowercase());
            }
        }
        let mut copy_need = CopyNeed::None;
        for (index, column) in schema.columns.iter().enumerate() {
            let Some(old_column) = find_predecessor_index(old, column).map(|index| &old.columns[index]) else {
                change_kinds.push(ChangeKind::AddColumn);
                copy_need = copy_need.max(assess_added_column(column, &schema.origin));
                continue;
            };
            if old_column.name != column.name {
                change_kinds.push(ChangeKind::RenameColumn);
                copy_need = copy_need.max(CopyNeed::FromSentRows);
            }
            if !has_same_type(old_column, column) {
                change_kinds.push(ChangeKind::AlterColumnType);
                copy_need = copy_need.max(assess_new_type(old_column, column, schema.key.contains(&index)));
            }
        }
        let is_guessed = self.get_published_baseline().is_none() && !change_kinds.is_empty();
        if is_guessed {
            change_kinds.clear();
        }
        let needs_reset = !has_same_keys(old, &schema);
        if is_guessed || needs_reset || schema.lineage != old.lineage {
            copy_need = CopyNeed::FromSource;
        }
        SchemaPlan {
            schema,
            starts_empty: needs_reset,
            needs_reset,
            copy_need,
            change_kinds,
        }
    }
}

/// The index in `old` of the column that has become `column`.
pub fn find_predecessor_index(old: &StreamSchema, column: &StreamColumn) -> Option<usize> {
    old.columns.iter().position(|old_column| old_column.id == column.id)
}

fn assess_added_column(column: &StreamColumn, origin: &StreamOrigin) -> CopyNeed {
    let is_name_reused = origin.former_column_names.contains(&column.name.to_lowercase());
    match column.fill {
        Fill::Null if !is_name_reused => CopyNeed::None,
        Fill::Null | Fill::Constant(_) => CopyNeed::FromSentRows,
        Fill::Unknown => CopyNeed::FromSource,
    }
}

fn assess_new_type(old: &StreamColumn, new: &StreamColumn, is_key: bool) -> CopyNeed {
    if is_key || !keeps_text(old, new) {
        CopyNeed::FromSource
    } else if is_text(new.kind) {
        CopyNeed::None
    } else {
        // A consumer may compute other values from a wider integer.
        CopyNeed::FromSentRows
    }
}

fn has_same_type(old: &StreamColumn, new: &StreamColumn) -> bool {
    old.kind == new.kind && old.is_instant == new.is_instant
}

/// Whether each value that both types hold has the same text in both.
fn keeps_text(old: &StreamColumn, new: &StreamColumn) -> bool {
    use ColumnType::{BigInt, Int, SmallInt, TinyInt};
    match (old.kind, new.kind) {
        (TinyInt | SmallInt | Int | BigInt, TinyInt | SmallInt | Int | BigInt) => true,
        _ => (is_text(old.kind) && is_text(new.kind)) || has_same_type(old, new),
    }
}

fn is_text(kind: ColumnType) -> bool {
    matches!(kind, ColumnType::Varchar { .. } | ColumnType::Text)
}

fn has_same_keys(old: &StreamSchema, new: &StreamSchema) -> bool {
    let is_same_column = |(&old_index, &new_index): (&usize, &usize)| {
        let old_column = &old.columns[old_index];
        let new_column = &new.columns[new_index];
        old_column.id == new_column.id && keeps_text(old_column, new_column)
    };
    old.key.len() == new.key.len() && old.key.iter().zip(&new.key).all(is_same_column)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ColumnType::{BigInt, Double, Int};
    use crate::model::testing::schema;

    fn plan_change(published: Option<&StreamSchema>, baseline: Option<&TableSchema>, new: &TableSchema) -> SchemaPlan {
        let origin = StreamOrigin {
            pipeline_id: String::new(),
            source_address: String::new(),
            source_table: new.name.clone(),
            next_column_id: 0,
            former_column_names: Default::default(),
            keeps_history: false,
        };
        let change = SchemaChange {
            published,
            is_dropped: false,
            baseline,
            new,
            holds_instants: &|_| false,
        };
        change.plan(new.name.clone(), origin)
    }

    #[test]
    fn rows_are_sent_again_when_their_values_or_names_may_differ() {
        let old = schema(&[(1, "id", Int), (2, "a", Int)]);
        let published = plan_change(None, None, &old).schema;
        for (columns, copy_need, needs_reset) in [
            (
                &[(1, "id", Int), (2, "a", Int), (3, "b", Int)][..],
                CopyNeed::None,
                false,
            ),
            (&[(1, "id", Int)], CopyNeed::None, false),
            (&[(1, "id", Int), (2, "a", BigInt)], CopyNeed::FromSentRows, false),
            (&[(1, "id", Int), (2, "b", Int)], CopyNeed::FromSentRows, false),
            (&[(1, "id", Int), (3, "a", Int)], CopyNeed::FromSentRows, false),
            (&[(1, "id", BigInt), (2, "a", Int)], CopyNeed::FromSource, false),
            (&[(1, "id", Double), (2, "a", Int)], CopyNeed::FromSource, true),
            (&[(2, "a", Int), (1, "id", Int)], CopyNeed::FromSource, true),
        ] {
            let plan = plan_change(Some(&published), Some(&old), &schema(columns));
            assert_eq!(plan.copy_need, copy_need, "{columns:?}");
            assert_eq!(plan.needs_reset, needs_reset, "{columns:?}");
        }
    }

    #[test]
    fn without_a_baseline_columns_keep_their_ids_by_name() {
        let published = plan_change(None, None, &schema(&[(1, "id", Int), (5, "a", Int)])).schema;
        let renumbered = schema(&[(1, "id", Int), (2, "a", Int)]);
        let extended = schema(&[(1, "id", Int), (2, "a", Int), (3, "b", Int)]);

        assert_eq!(plan_change(Some(&published), None, &renumbered).schema, published);
        assert_eq!(
            plan_change(Some(&published), None, &extended).copy_need,
            CopyNeed::FromSource
        );
    }
}
