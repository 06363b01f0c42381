//! A source table whose rows are generated.

use cdcbench_checker::TableName;

use super::encoding::{Encoding, Parent};
use super::numbering::{CounterId, KeyRange};
use super::schema::TableDefinition;
use super::value::{Kind, read_number, scramble};
use crate::scenario::Mix;

/// Of this many values of a column, one is NULL if the column allows it, and `EDGE_SHARE` are edge values.
const VALUE_CLASS_COUNT: u64 = 16;
const EDGE_SHARE: u64 = 2;

/// A database of the source, or a schema on PostgreSQL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceDatabase {
    /// As the scenario calls it.
    pub plain: String,
    /// As the server does.
    pub actual: String,
    /// Which of the source servers holds it.
    pub server: usize,
}

/// Each row has a key number that is never used again, and a version: the number of the transaction that last
/// wrote it, or 0 for the rows that were there at the start. Every value follows from those two.
#[derive(Clone, Debug)]
pub struct Table {
    pub name: TableName,
    pub server: usize,
    /// The name of its entry in the scenario's `tables`.
    pub entry: String,
    /// How reports name it.
    pub label: String,
    /// Its name in SQL, with its database or schema.
    pub quoted: String,
    pub(super) weight: f64,
    pub(super) mix: Mix,
    pub(super) skew: f64,
    pub(super) salt: u64,
    /// The columns that the generator writes.
    pub(super) columns: Vec<Column>,
    /// One for each unique index.
    pub(super) encodings: Vec<Encoding>,
    /// The foreign keys that are not part of an encoding.
    pub(super) references: Vec<Reference>,
    /// The tables of the same database that its foreign keys refer to.
    pub(super) parent_names: Vec<String>,
    /// `None` if nothing identifies a row, so that rows can only be inserted.
    pub(super) key: Option<RowKey>,
    /// No unique index prevents two equal rows.
    pub(super) has_duplicate_rows: bool,
    pub(super) counter: CounterId,
    pub(super) initial_keys: KeyRange,
    /// The largest key number that every unique index can encode.
    pub(super) max_key: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub name: String,
    pub kind: Kind,
    pub role: Role,
    pub gets_nulls: bool,
    pub gets_edges: bool,
    /// Unless empty, the only values that it gets, whatever its role.
    pub partition_values: Vec<String>,
}

/// What a column's values are computed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// The key number, by the encoding at this index.
    Encoded(usize),
    /// A parent row, by the reference at this index.
    Reference(usize),
    /// The version.
    Marker,
    /// A hash of the key number and the version.
    Payload,
    /// Inserted as a payload, and then left to the trigger or `ON UPDATE` clause that assigns it.
    AssignedByServer,
}

/// What identifies a row: the primary key, a unique index, or else one column that is filled with distinct values.
#[derive(Clone, Debug)]
pub(super) struct RowKey {
    pub encoding: usize,
    /// All columns of the index, so that a statement can use it.
    pub index_columns: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Reference {
    pub parent: Parent,
    /// The reserved rows refer to the parent's reserved rows, whose deletion cascades to them.
    pub cascades: bool,
}

/// A column's value, before it is formatted.
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Text(&'a str),
    Ordinal(u64),
    Number(u64),
    Ordinary(u64),
    Edge(u64),
}

impl Value<'_> {
    pub fn push_text(self, out: &mut String, kind: &Kind) {
        match self {
            Self::Text(text) => out.push_str(text),
            Self::Ordinal(ordinal) => kind.push_ordinal(out, ordinal),
            Self::Number(number) => kind.push_number(out, number),
            Self::Ordinary(bits) => kind.push_ordinary(out, bits),
            Self::Edge(bits) => kind.push_edge(out, bits),
        }
    }

    fn format(self, kind: &Kind) -> String {
        let mut text = String::new();
        self.push_text(&mut text, kind);
        text
    }
}

impl Table {
    /// The columns that the generator writes.
    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// The columns that identify a row. Empty if none do.
    pub fn list_key_columns(&self) -> Vec<&str> {
        self.list_key_indexes()
            .into_iter()
            .map(|index| self.columns[index].name.as_str())
            .collect()
    }

    /// The types of [`Self::list_key_columns`].
    pub fn list_key_kinds(&self) -> Vec<Kind> {
        self.list_key_indexes()
            .into_iter()
            .map(|index| self.columns[index].kind.clone())
            .collect()
    }

    /// The ordinals of the values of [`Self::list_key_columns`] in the row `key`.
    pub fn list_key_ordinals(&self, key: u64) -> Vec<u64> {
        let indexes = self.list_key_indexes().into_iter();
        indexes
            .filter_map(|index| self.get_key_encoding()?.get_ordinal(index, key))
            .collect()
    }

    fn list_key_indexes(&self) -> Vec<usize> {
        self.get_key_encoding()
            .map(Encoding::list_identifying_columns)
            .unwrap_or_default()
    }

    fn get_key_encoding(&self) -> Option<&Encoding> {
        self.key.as_ref().map(|key| &self.encodings[key.encoding])
    }

    /// The row `key` as reports name it, such as `actor_id=3, film_id=7`.
    pub fn describe_key(&self, key: u64) -> String {
        let describe = |(index, ordinal): (usize, u64)| {
            let Column { name, kind, .. } = &self.columns[index];
            format!("{name}={}", Value::Ordinal(ordinal).format(kind))
        };
        let parts = self.list_key_indexes().into_iter().zip(self.list_key_ordinals(key));
        parts.map(describe).collect::<Vec<_>>().join(", ")
    }

    /// The key number of the row whose key columns the target prints as `get_text(source_column)`. `None` if no
    /// generated row can have that key.
    pub fn read_key<'a>(&self, get_text: impl Fn(&str) -> Option<&'a str>) -> Option<u64> {
        let key = self.get_key_encoding()?.decode(&|index| {
            let Column { name, kind, .. } = &self.columns[index];
            kind.read_ordinal(get_text(name)?)
        })?;
        self.is_possible_key(key).then_some(key)
    }

    /// How many key numbers this table's sequence issues before `key`.
    pub fn find_key_index(&self, key: u64) -> Option<u64> {
        self.initial_keys.find_index(key)
    }

    fn is_possible_key(&self, key: u64) -> bool {
        key <= self.max_key && self.initial_keys.find_index(key).is_some()
    }

    /// Whether `other` may ever have a row whose key columns equal those of the row `key` of this table.
    pub fn may_share_key(&self, key: u64, other: &Self) -> bool {
        let names = self.list_key_columns();
        let Some(encoding) = other.get_key_encoding().filter(|_| other.list_key_columns() == names) else {
            return true;
        };
        let ordinals = self.list_key_ordinals(key);
        let get_ordinal = |index: usize| {
            let position = names.iter().position(|name| *name == other.columns[index].name)?;
            ordinals.get(position).copied()
        };
        encoding.decode(&get_ordinal).is_some_and(|other_key| {
            let is_issued_to_this_table = other.counter == self.counter && other_key == key;
            other.is_possible_key(other_key) && !is_issued_to_this_table
        })
    }

    /// The column that shows the version. Without one, updates cannot be sampled.
    pub fn marker_column(&self) -> Option<&str> {
        self.columns
            .iter()
            .find(|column| column.role == Role::Marker)
            .map(|column| column.name.as_str())
    }

    /// The version in a value of the marker column.
    pub fn read_number(value: &str) -> Option<u64> {
        read_number(value)
    }

    /// Whether it has no unique index, so that some of its initial rows are equal.
    pub fn has_duplicate_rows(&self) -> bool {
        self.has_duplicate_rows
    }

    /// Whether an update of a row may change its value in `column`.
    pub fn is_updated(&self, column: &str) -> bool {
        let is_constant =
            |column: &Column| matches!(column.role, Role::Encoded(_)) || !column.partition_values.is_empty();
        let is_in_key = self.list_key_columns().contains(&column);
        !is_in_key
            && self
                .columns
                .iter()
                .any(|candidate| candidate.name == column && !is_constant(candidate))
    }

    /// Whether `found` is what the source holds in `column` for this key and version. `None` if the server decides
    /// the value, or the pipeline its rendering.
    pub fn wrote(&self, column: &str, key: u64, version: u64, found: Option<&str>) -> Option<bool> {
        let index = self
            .columns
            .iter()
            .position(|candidate| candidate.name.eq_ignore_ascii_case(column))?;
        let Column { kind, role, .. } = &self.columns[index];
        let may_be_set_null = match *role {
            Role::AssignedByServer => return None,
            Role::Reference(reference) => self.references[reference].cascades && self.initial_keys.is_reserved(key),
            _ => false,
        };
        match (self.get_value(index, key, version), found) {
            (Some(value), Some(found)) => kind.is_same_value(&value.format(kind), found),
            (Some(_), None) => Some(may_be_set_null),
            (None, found) => Some(found.is_none()),
        }
    }

    /// `None` is NULL.
    pub(super) fn get_value(&self, index: usize, key: u64, version: u64) -> Option<Value<'_>> {
        let is_duplicate = self.has_duplicate_rows && self.initial_keys.is_reserved(key);
        let key = if is_duplicate {
            key - self.initial_keys.step
        } else {
            key
        };
        let column = &self.columns[index];
        let hash = |version: u64| scramble(scramble(self.salt ^ key) ^ (version << 16 | index as u64));
        let get_class = |bits: u64| scramble(bits) % VALUE_CLASS_COUNT;
        if !column.partition_values.is_empty() {
            return Some(Value::Text(
                &column.partition_values[hash(0) as usize % column.partition_values.len()],
            ));
        }
        match column.role {
            Role::Encoded(encoding) => self.encodings[encoding].get_ordinal(index, key).map(Value::Ordinal),
            Role::Marker => Some(Value::Number(version)),
            Role::Reference(_) if column.gets_nulls && get_class(hash(version)) == 0 => None,
            Role::Reference(reference) => {
                let parent_key = self.select_parent_key(reference, key);
                self.references[reference]
                    .parent
                    .encoding
                    .get_ordinal(index, parent_key)
                    .map(Value::Ordinal)
            }
            Role::Payload | Role::AssignedByServer => {
                let bits = hash(version);
                match get_class(bits) {
                    0 if column.gets_nulls => None,
                    1..=EDGE_SHARE if column.gets_edges => Some(Value::Edge(bits)),
                    _ => Some(Value::Ordinary(bits)),
                }
            }
        }
    }

    fn select_parent_key(&self, reference: usize, key: u64) -> u64 {
        let Reference {
            parent: Parent {
                initial_keys: parent_keys,
                ..
            },
            cascades,
        } = self.references[reference];
        let bits = scramble(scramble(!self.salt ^ key) ^ reference as u64);
        if cascades && self.initial_keys.is_reserved(key) {
            parent_keys.get_reserved_key(bits % parent_keys.count_reserved())
        } else {
            parent_keys.get_unreserved_key(bits % parent_keys.count_unreserved())
        }
    }

    /// Whether the generator must not change the initial row `key`: it has a duplicate, or a cascade may delete it.
    pub(super) fn is_read_only(&self, key: u64) -> bool {
        let keys = self.initial_keys;
        if self.has_duplicate_rows && (keys.is_reserved(key) || keys.is_reserved(key + keys.step)) {
            return true;
        }
        self.references.iter().any(|reference| reference.cascades) && keys.is_reserved(key)
    }

    /// The indexes of the columns that an update sets. Those that the server assigns are a last resort.
    pub(super) fn list_updated_columns(&self) -> impl Iterator<Item = usize> {
        let has_own_columns = self
            .columns
            .iter()
            .any(|column| matches!(column.role, Role::Marker | Role::Payload));
        (0..self.columns.len()).filter(move |&index| match self.columns[index].role {
            Role::Marker | Role::Payload => true,
            Role::Reference(_) => self.columns[index].gets_nulls,
            Role::AssignedByServer => !has_own_columns,
            Role::Encoded(_) => false,
        })
    }

    /// A copy that leaves alone the columns which the server assigns according to `definition`.
    pub(super) fn with_assigned_columns(&self, definition: &TableDefinition) -> Self {
        let mut table = self.clone();
        for column in table
            .columns
            .iter_mut()
            .filter(|column| matches!(column.role, Role::Marker | Role::Payload))
        {
            if definition
                .columns
                .iter()
                .any(|defined| defined.name == column.name && defined.is_assigned_by_server)
            {
                column.role = Role::AssignedByServer;
            }
        }
        table
    }

    /// About how many bytes a row's text takes.
    pub(super) fn estimate_row_bytes(&self) -> usize {
        let estimate = |column: &Column| {
            if let Kind::Text { size, .. } = column.kind {
                size.length
            } else {
                12
            }
        };
        self.columns.iter().map(estimate).sum::<usize>().max(1)
    }
}
