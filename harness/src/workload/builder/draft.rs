//! One table while the roles of its columns are being decided.

use cdcbench_checker::TableName;

use super::{BuildOptions, Parents, TableRequest, alternate_keys};
use crate::input::BadInput;
use crate::scenario::{self, KeySequence, Mix};
use crate::workload::Table;
use crate::workload::encoding::{Digit, Encoding};
use crate::workload::numbering::KeyCounters;
use crate::workload::schema::{ColumnDefault, ColumnDefinition, ForeignKey, TableDefinition, UniqueIndex};
use crate::workload::table::{Column, Reference, Role, RowKey};
use crate::workload::value::Kind;

/// A composite index uses as many values of its narrower columns as it needs to hold this many rows.
const COMPOSITE_CAPACITY: u64 = 10_000_000;
const MIN_RADIX: u64 = 4;

pub struct Draft<'a> {
    /// A column whose role is still `Payload` is free to take another.
    pub table: Table,
    spec: &'a scenario::Table,
    /// One for each of `table.columns`.
    definitions: Vec<ColumnDefinition>,
    unique_indexes: Vec<UniqueIndex>,
    /// The position in `unique_indexes` of the one that identifies rows.
    key_index: Option<usize>,
    /// The foreign keys that have no parent yet.
    foreign_keys: Vec<ForeignKey>,
}

impl<'a> Draft<'a> {
    pub fn new(request: TableRequest<'a>, options: BuildOptions, counters: &mut KeyCounters) -> Result<Self, BadInput> {
        let TableRequest {
            spec,
            name,
            mut definition,
        } = request;
        let BuildOptions {
            database, engine, seed, ..
        } = options;
        // An index whose columns are a subset of another's comes first, and then satisfies both.
        definition
            .unique_indexes
            .sort_by_key(|index| (index.columns.len(), !index.is_primary));
        let key_columns = find_key_index(&definition).map(|key| definition.unique_indexes[key].columns.clone());
        let TableDefinition {
            columns: all_columns,
            unique_indexes,
            foreign_keys,
        } = definition;
        let mut unique_indexes = alternate_keys::merge_with_indexes(spec, unique_indexes);
        let key_index = key_columns.and_then(|key| unique_indexes.iter().position(|index| index.columns == key));
        let has_duplicate_rows = unique_indexes.is_empty();

        let mut columns = Vec::new();
        let mut definitions = Vec::new();
        for column in all_columns {
            let is_in_key = key_index.is_some_and(|key| unique_indexes[key].columns.contains(&column.name));
            let is_in_unique_index = unique_indexes.iter().any(|index| index.columns.contains(&column.name));
            let is_in_alternate_key = alternate_keys::list_columns(spec).any(|name| *name == column.name);
            let is_optional = column.is_nullable || column.default.is_some();
            match (&column.kind, column.default) {
                (_, Some(ColumnDefault::Sequence)) if !is_in_key && !is_in_alternate_key => {
                    // The server keeps these indexes unique.
                    let indexes = unique_indexes
                        .iter_mut()
                        .filter(|index| index.columns.contains(&column.name));
                    indexes.for_each(|index| index.columns.clear());
                }
                (_, Some(ColumnDefault::CurrentTime)) if !is_in_unique_index => {}
                (Some(kind), _) => {
                    columns.push(build_column(&column, kind, spec));
                    definitions.push(column);
                }
                (None, _) if is_optional && !is_in_key => {}
                (None, _) => {
                    let cause = format!(
                        "column `{}` needs a value, and its type cannot be generated",
                        column.name
                    );
                    return Err(reject(&name, &cause));
                }
            }
        }
        if columns.is_empty() {
            return Err(reject(&name, "the server maintains all of its columns"));
        }
        let is_generated = |name: &&String| definitions.iter().any(|column| column.name == **name);
        if let Some(column) = alternate_keys::list_columns(spec).find(|name| !is_generated(name)) {
            let cause = format!("`alternate_keys` names `{column}`, which is not a column that the generator writes");
            return Err(reject(&name, &cause));
        }

        let label = if database.plain.is_empty() {
            name.clone()
        } else {
            format!("{}.{name}", database.plain)
        };
        let counter = counters.open(&name, spec.key_sequence);
        let table = Table {
            name: TableName::new(&database.actual, &name),
            server: database.server,
            entry: spec.name.clone(),
            quoted: format!("{}.{}", engine.quote(&database.actual), engine.quote(&name)),
            salt: xxhash_rust::xxh3::xxh3_64_with_seed(label.as_bytes(), seed),
            label,
            weight: spec.weight.unwrap_or(1.0) / f64::from(spec.count()),
            mix: spec.mix.unwrap_or(Mix::USUAL),
            skew: spec.skew.unwrap_or(0.0),
            columns,
            encodings: Vec::new(),
            references: Vec::new(),
            parent_names: foreign_keys
                .iter()
                .filter_map(|foreign_key| foreign_key.parent.clone())
                .collect(),
            key: None,
            has_duplicate_rows,
            counter,
            initial_keys: counters.peek(counter),
            max_key: u64::MAX,
        };
        Ok(Self {
            table,
            spec,
            definitions,
            unique_indexes,
            key_index,
            foreign_keys,
        })
    }

    pub fn encode_unique_indexes(&mut self, parents: &mut Parents) -> Result<(), BadInput> {
        for (position, index) in std::mem::take(&mut self.unique_indexes).iter().enumerate() {
            let index_columns: Vec<_> = index.columns.iter().filter_map(|name| self.find_column(name)).collect();
            if index_columns.is_empty() {
                continue;
            }
            let sequence = alternate_keys::find_sequence(self.spec, index);
            let encoding = self.encode_index(&index_columns, sequence, parents).ok_or_else(|| {
                let cause = format!(
                    "other unique indexes use every column of ({})",
                    index.columns.join(", ")
                );
                reject(&self.table.name.name, &cause)
            })?;
            let encoding = self.add_encoding(encoding);
            if self.key_index == Some(position) {
                self.table.key = Some(RowKey {
                    encoding,
                    index_columns,
                });
            }
        }
        if self.table.key.is_none() {
            self.choose_unindexed_key();
        }
        Ok(())
    }

    /// `None` if no column is left that could keep the index unique.
    fn encode_index(
        &mut self,
        index_columns: &[usize],
        sequence: Option<KeySequence>,
        parents: &mut Parents,
    ) -> Option<Encoding> {
        let mut free_columns: Vec<_> = index_columns
            .iter()
            .copied()
            .filter(|&column| self.is_free(column))
            .collect();
        let is_subset = |encoding: &&Encoding| encoding.list_columns().iter().all(|one| index_columns.contains(one));
        let mut unique_part = self.table.encodings.iter().find(is_subset).cloned();
        // If a subset of the columns is numbered differently, the other columns decide which shards overlap.
        let shard_sequence = match &unique_part {
            Some(subset) if subset.has_sequence() => sequence.or(self.spec.key_sequence),
            Some(_) => sequence,
            None => None,
        };
        if unique_part.is_none()
            && let Some(&column) = free_columns.iter().find(|&&column| self.is_auto_increment(column))
        {
            unique_part = Some(Encoding::new(vec![self.build_full_digit(column)]).with_sequence(sequence));
            free_columns.retain(|other| *other != column);
        }
        if let Some(mut encoding) = unique_part {
            for column in free_columns
                .into_iter()
                .filter(|&column| !self.is_in_foreign_key(column))
            {
                encoding.push_digit(match shard_sequence {
                    Some(sequence) => self.build_constant_digit(column, sequence),
                    None => self.build_hashed_digit(column),
                });
            }
            return Some(encoding);
        }

        let mut digits = Vec::new();
        for foreign_key in std::mem::take(&mut self.foreign_keys) {
            let columns = self.find_free_columns(&foreign_key).unwrap_or_default();
            let is_in_index = !columns.is_empty() && columns.iter().all(|column| free_columns.contains(column));
            if is_in_index && let Some(parent) = parents.link(&foreign_key, &mut self.table, &columns) {
                digits.push(Digit::Parent(parent));
                free_columns.retain(|column| !columns.contains(column));
            } else {
                self.foreign_keys.push(foreign_key);
            }
        }
        digits.extend(self.build_value_digits(free_columns));
        (!digits.is_empty()).then(|| Encoding::new(digits).with_sequence(sequence))
    }

    /// The column with the most values is the most significant digit, and has no bound but its type's.
    fn build_value_digits(&self, mut columns: Vec<usize>) -> Vec<Digit> {
        columns.reverse();
        columns.sort_by_key(|&column| {
            let is_unconstrained = !self.definitions[column].is_constrained;
            (
                self.can_hold_number(column),
                is_unconstrained,
                self.get_kind(column).get_ordinal_count(),
            )
        });
        let Some(widest) = columns.pop() else { return Vec::new() };
        let max_radix = MIN_RADIX.max(COMPOSITE_CAPACITY / self.get_kind(widest).get_ordinal_count().max(1));
        let build_digit = |column: usize| {
            let kind = self.get_kind(column);
            // A partition column should cover all partitions, and the probe cannot search by every type.
            if self.can_hold_number(widest) && (self.definitions[column].is_constrained || !kind.is_searchable()) {
                return self.build_hashed_digit(column);
            }
            Digit::Value {
                column,
                radix: kind.get_ordinal_count().min(max_radix),
            }
        };
        columns
            .into_iter()
            .map(build_digit)
            .chain([self.build_full_digit(widest)])
            .collect()
    }

    fn build_full_digit(&self, column: usize) -> Digit {
        Digit::Value {
            column,
            radix: self.get_kind(column).get_ordinal_count(),
        }
    }

    fn build_hashed_digit(&self, column: usize) -> Digit {
        Digit::Hashed {
            column,
            ordinal_count: self.get_kind(column).get_ordinary_ordinal_count().max(1),
        }
    }

    fn build_constant_digit(&self, column: usize, sequence: KeySequence) -> Digit {
        let ordinal = u64::from(sequence.start.get() - 1) % self.get_kind(column).get_ordinal_count().max(1);
        Digit::Constant { column, ordinal }
    }

    /// Takes the last suitable column, since a pipeline that lacks a key tends to assume the first.
    fn choose_unindexed_key(&mut self) {
        if let Some(column) = self
            .list_number_columns(0)
            .max_by_key(|&column| !self.definitions[column].is_constrained)
        {
            let encoding = self.add_encoding(Encoding::new(vec![self.build_full_digit(column)]));
            self.table.key = Some(RowKey {
                encoding,
                index_columns: vec![column],
            });
        }
    }

    /// Returns the encoding's index.
    fn add_encoding(&mut self, encoding: Encoding) -> usize {
        let index = self.table.encodings.len();
        for column in encoding.list_columns() {
            if self.is_free(column) {
                self.table.columns[column].role = Role::Encoded(index);
            }
        }
        self.table.encodings.push(encoding);
        index
    }

    /// Returns a note if the parents have too few rows for all of the table's `rows`.
    pub fn allocate_initial_keys(&mut self, counters: &mut KeyCounters) -> Result<Option<String>, BadInput> {
        let last_used_key = self.find_last_used_key().unwrap_or(0);
        let table = &mut self.table;
        counters.take(table.counter, counters.count_available(table.counter, last_used_key));
        for encoding in &mut table.encodings {
            encoding.set_table_keys(counters.peek(table.counter));
        }
        let narrowest = table.encodings.iter().min_by_key(|encoding| encoding.get_max_key());
        table.max_key = narrowest.map_or(u64::MAX, Encoding::get_max_key);
        let requested_count = self.spec.rows;
        let row_count = requested_count.min(counters.count_available(table.counter, table.max_key));
        table.initial_keys = counters.take(table.counter, row_count);

        let Some(encoding) = narrowest.filter(|_| row_count < requested_count) else {
            return Ok(None);
        };
        let names: Vec<_> = encoding
            .list_columns()
            .iter()
            .map(|&column| table.columns[column].name.as_str())
            .collect();
        let names = names.join(", ");
        if encoding.has_parent() {
            return Ok(Some(format!(
                "{} starts with {row_count} rows, not {requested_count}: its parents allow no more values of ({names}).",
                table.label
            )));
        }
        if encoding.has_sequence() {
            let cause = format!(
                "`rows` is {requested_count}, but the sequence in `alternate_keys` has only {row_count} values of ({names})"
            );
            return Err(reject(&table.name.name, &cause));
        }
        let KeySequence { start, step } = self.spec.key_sequence.unwrap_or_default();
        let cause = format!(
            "`rows` is {requested_count}, but ({names}) has only {row_count} unused values from {start} in steps of {step}"
        );
        Err(reject(&table.name.name, &cause))
    }

    /// The highest key number that could collide with a row which `setup` inserted.
    fn find_last_used_key(&self) -> Option<u64> {
        let encoding = &self.table.encodings[self.table.key.as_ref()?.encoding];
        if encoding.has_parent() {
            return None;
        }
        encoding.get_last_key_within(|column| {
            let max_value = self.definitions[column]
                .max_value
                .as_ref()
                .filter(|value| !value.starts_with('-'))?;
            self.get_kind(column).read_ordinal(max_value)
        })
    }

    /// Links the remaining foreign keys, and chooses a marker that can hold `max_version`.
    pub fn finish(mut self, parents: &mut Parents, max_version: u64) -> Table {
        for foreign_key in std::mem::take(&mut self.foreign_keys) {
            if self.link_reference(&foreign_key, parents).is_none() {
                self.foreign_keys.push(foreign_key);
            }
        }
        // What is left of the key is a foreign key with no generated parent, which updates must not change.
        for column in self.table.key.clone().map(|key| key.index_columns).unwrap_or_default() {
            self.table.columns[column].gets_nulls = false;
            if self.is_free(column) {
                self.add_encoding(Encoding::new(vec![self.build_hashed_digit(column)]));
            }
        }
        for column in 0..self.definitions.len() {
            if self.is_free(column) && self.definitions[column].is_assigned_by_server {
                self.table.columns[column].role = Role::AssignedByServer;
            }
        }
        let get_rank = |&column: &usize| {
            let is_integer = matches!(self.get_kind(column), Kind::Int { .. });
            (self.definitions[column].is_constrained, !is_integer)
        };
        if let Some(marker) = self.list_number_columns(max_version).min_by_key(get_rank) {
            self.table.columns[marker].role = Role::Marker;
        }
        self.apply_partition_values();
        self.table
    }

    /// Takes a partition column's values from the partitions' bounds, unless it has to be distinct or carry a number.
    fn apply_partition_values(&mut self) {
        let identifying: Vec<_> = self
            .table
            .encodings
            .iter()
            .flat_map(Encoding::list_identifying_columns)
            .collect();
        for (index, (column, definition)) in self.table.columns.iter_mut().zip(&self.definitions).enumerate() {
            if matches!(column.role, Role::Payload | Role::Encoded(_)) && !identifying.contains(&index) {
                column.partition_values = definition.partition_values.clone();
            }
        }
    }

    fn link_reference(&mut self, foreign_key: &ForeignKey, parents: &mut Parents) -> Option<()> {
        let columns = self.find_free_columns(foreign_key)?;
        let parent = parents.link(foreign_key, &mut self.table, &columns)?;
        for &column in &columns {
            self.table.columns[column].role = Role::Reference(self.table.references.len());
            // MATCH FULL rejects a composite foreign key that is partly NULL.
            self.table.columns[column].gets_nulls &= columns.len() == 1;
        }
        // A chain of self references could exceed MySQL's limit on the depth of a cascade.
        let is_self_reference = foreign_key.parent.as_ref() == Some(&self.table.name.name);
        let cascades = foreign_key.cascades && !is_self_reference && parent.initial_keys.count_reserved() > 0;
        self.table.references.push(Reference { parent, cascades });
        Some(())
    }

    /// The free columns that the generator alone sets, and that can hold `number`.
    fn list_number_columns(&self, number: u64) -> impl Iterator<Item = usize> {
        (0..self.definitions.len()).filter(move |&column| {
            self.is_free(column)
                && !self.is_in_foreign_key(column)
                && !self.definitions[column].is_assigned_by_server
                && self.get_kind(column).get_max_number() >= Some(number)
        })
    }

    fn find_column(&self, name: &str) -> Option<usize> {
        self.definitions.iter().position(|column| column.name == name)
    }

    /// `None` unless all columns of `foreign_key` are free.
    fn find_free_columns(&self, foreign_key: &ForeignKey) -> Option<Vec<usize>> {
        foreign_key
            .columns
            .iter()
            .map(|name| self.find_column(name).filter(|&column| self.is_free(column)))
            .collect()
    }

    fn get_kind(&self, column: usize) -> &Kind {
        &self.table.columns[column].kind
    }

    fn is_free(&self, column: usize) -> bool {
        self.table.columns[column].role == Role::Payload
    }

    fn can_hold_number(&self, column: usize) -> bool {
        self.get_kind(column).get_max_number().is_some()
    }

    /// Such a column is unique by itself, also in a composite key.
    fn is_auto_increment(&self, column: usize) -> bool {
        self.definitions[column].default == Some(ColumnDefault::Sequence) && !self.is_in_foreign_key(column)
    }

    fn is_in_foreign_key(&self, column: usize) -> bool {
        self.foreign_keys
            .iter()
            .any(|foreign_key| foreign_key.columns.contains(&self.definitions[column].name))
    }
}

fn reject(table_name: &str, cause: &str) -> BadInput {
    BadInput(format!("cannot generate rows for table `{table_name}`: {cause}"))
}

/// The primary key, or else the first unique index whose columns are all generated.
fn find_key_index(definition: &TableDefinition) -> Option<usize> {
    let is_generated = |name: &String| {
        definition
            .columns
            .iter()
            .any(|one| one.name == *name && one.kind.is_some())
    };
    let indexes = &definition.unique_indexes;
    let primary = indexes.iter().position(|index| index.is_primary);
    primary.or_else(|| indexes.iter().position(|index| index.columns.iter().all(is_generated)))
}

fn build_column(definition: &ColumnDefinition, kind: &Kind, spec: &scenario::Table) -> Column {
    let mut kind = kind.clone();
    if let Kind::Text { size, is_unicode, .. } = &mut kind {
        size.length = spec
            .value_bytes
            .map_or(size.length, |bytes| size.max_length.min(bytes.0 as usize));
        *is_unicode = spec.unicode;
    }
    // A trigger may compute the new value from the old one, which would overflow at an edge.
    let gets_edges = spec.has_edge_values() && !definition.is_constrained && !definition.is_assigned_by_server;
    Column {
        name: definition.name.clone(),
        kind,
        role: Role::Payload,
        gets_nulls: gets_edges && definition.is_nullable,
        gets_edges,
        partition_values: Vec::new(),
    }
}
