//! The stored types that formats 1 and 2 have in common.

use std::convert::identity;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{convert_all, convert_option, stored_enum, stored_struct};
use crate::{model, sink, snapshot, source, state};

stored_struct!(TableName for model::TableName {
    database: String = identity,
    schema: Option<String> = identity,
    table: String = identity,
});

stored_struct!(DorisTable for sink::DorisTable {
    database: String = identity,
    table: String = identity,
});

stored_struct!(Span for model::Span {
    origin: u128 = identity,
    first: u64 = identity,
    last: u64 = identity,
});

#[derive(Serialize, Deserialize)]
pub struct Position(Vec<Span>);

impl From<model::Position> for Position {
    fn from(position: model::Position) -> Self {
        Self(convert_all(position.spans().iter().copied()))
    }
}

impl From<Position> for model::Position {
    fn from(position: Position) -> Self {
        convert_all::<_, model::Span, _>(position.0)
    }
}

#[derive(Serialize, Deserialize)]
pub struct ChangeOffset {
    position: Position,
    partial: Option<(Span, Vec<(TableName, u64)>)>,
}

impl From<model::ChangeOffset> for ChangeOffset {
    fn from(offset: model::ChangeOffset) -> Self {
        let partial = offset
            .partial
            .map(|(txn, counts)| (txn.into(), super::convert_pairs(counts)));
        Self {
            position: offset.position.into(),
            partial,
        }
    }
}

impl From<ChangeOffset> for model::ChangeOffset {
    fn from(offset: ChangeOffset) -> Self {
        let partial = offset
            .partial
            .map(|(txn, counts)| (txn.into(), super::convert_pairs(counts)));
        Self {
            position: offset.position.into(),
            partial,
        }
    }
}

stored_struct!(Progress for state::Progress {
    resume: Position = Into::into,
    settled: Position = Into::into,
});

stored_struct!(Checkpoint for model::Checkpoint {
    position: Position = Into::into,
    state: Vec<u8> = identity,
});

stored_struct!(Recorded for state::Recorded {
    at_second: i64 = identity,
    checkpoint: Checkpoint = Into::into,
    text: String = identity,
});

stored_struct!(BufferRecord for state::BufferRecord {
    durable: ChangeOffset = Into::into,
    in_doubt: Option<ChangeOffset> = convert_option,
    label: Option<String> = identity,
});

stored_enum!(ColumnType for model::ColumnType {
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal { precision: u16, scale: u16 },
    Date,
    DateTime { precision: u8 },
    Varchar { chars: u32 },
    Text,
});

stored_enum!(Fill for model::Fill {
    Null,
    Constant(value: String),
    Unknown,
});

stored_struct!(Column for model::Column {
    id: u32 = identity,
    name: String = identity,
    kind: ColumnType = Into::into,
    fill: Fill = Into::into,
    native: String = identity,
});

/// The parts of a schema that decide what its Doris table looks like.
#[derive(Serialize, Deserialize)]
pub struct TableSchema {
    name: TableName,
    lineage: u64,
    columns: Vec<Column>,
    key: Vec<usize>,
    deferrable_key: bool,
}

impl From<Arc<model::TableSchema>> for TableSchema {
    fn from(schema: Arc<model::TableSchema>) -> Self {
        let model::TableSchema {
            name,
            lineage,
            columns,
            key,
            deferrable_key,
            ..
        } = Arc::unwrap_or_clone(schema);
        Self {
            name: name.into(),
            lineage,
            columns: convert_all(columns),
            key,
            deferrable_key,
        }
    }
}

impl From<TableSchema> for Arc<model::TableSchema> {
    fn from(schema: TableSchema) -> Self {
        Arc::new(model::TableSchema {
            name: schema.name.into(),
            lineage: schema.lineage,
            columns: convert_all(schema.columns),
            key: schema.key,
            deferrable_key: schema.deferrable_key,
            unique_keys: Vec::new(),
            rejection: None,
        })
    }
}

stored_enum!(DorisType for sink::DorisType {
    Boolean,
    Integer { bytes: u8 },
    Float,
    Double,
    Decimal { precision: u16, scale: u16 },
    Date,
    DateTime { precision: u8 },
    Varchar { bytes: u32 },
    String,
    Other(name: String),
    Char { bytes: u32 },
});

stored_struct!(DorisColumn for sink::DorisColumn {
    name: String = identity,
    kind: DorisType = Into::into,
    is_key: bool = identity,
    nullable: bool = identity,
    default: Option<String> = identity,
});

stored_enum!(Action for sink::Action {
    AddColumn(column: DorisColumn),
    DropColumn(name: String),
    RenameColumn { from: String, to: String },
    ModifyColumn(column: DorisColumn),
    CreateLike(model: DorisTable),
    Replace(replaced: DorisTable),
    DropTable,
    DeleteShard(shard: String),
});

stored_struct!(Step for sink::Step {
    table: DorisTable = Into::into,
    action: Action = Into::into,
});

#[derive(Serialize, Deserialize)]
pub struct Bound(Vec<u8>);

impl From<source::Bound> for Bound {
    fn from(bound: source::Bound) -> Self {
        Self(bound.0)
    }
}

impl From<Bound> for source::Bound {
    fn from(bound: Bound) -> Self {
        Self(bound.0)
    }
}

stored_struct!(KeyRange for snapshot::KeyRange {
    after: Option<Bound> = convert_option,
    through: Option<Bound> = convert_option,
});

stored_struct!(SnapshotProgress for snapshot::SnapshotProgress {
    ranges: Option<Vec<Option<KeyRange>>> = convert_ranges,
    sweeps: bool = identity,
    repeats: bool = identity,
    awaits_orphan_check: bool = identity,
});

fn convert_ranges<A: Into<B>, B>(ranges: Option<Vec<Option<A>>>) -> Option<Vec<Option<B>>> {
    ranges.map(|ranges| ranges.into_iter().map(convert_option).collect())
}
