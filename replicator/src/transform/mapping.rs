//! A rule bound to one schema of one table: the table that Doris sees, and the way from a row to its rows.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::expr::{Compiled, Event, Frame, Gap, Inputs, Named};
use super::rule::Program;
use crate::config::{Engine, Pipeline, Transform};
use crate::model::{Cell, Column, ColumnId, ColumnType, Fill, Row, RowWriter, TableSchema};

/// Starts the note on each column that a rule made, so that a saved schema says which rule that was.
const RULE_NOTE: &str = "transform ";
/// Sets the ids of computed columns apart from the source's.
const COMPUTED: ColumnId = 1 << 31;

/// Buffers that are used again for each row.
#[derive(Default)]
pub struct Scratch {
    text: String,
    spare: String,
    value: Vec<u8>,
    row: Vec<u8>,
}

/// A value that could not be computed.
#[derive(Debug)]
pub struct Fault {
    pub column: String,
    pub reason: String,
}

/// Which of Doris's rows may be deleted when a read finds nothing in the source to match them.
enum Sweep {
    All,
    /// The rule keeps rows after their deletion, and nothing tells those from the rest.
    Nothing,
    /// Those that this column does not mark as deleted: it holds one of `live`.
    Unmarked {
        column: usize,
        live: Vec<Option<Vec<u8>>>,
    },
}

pub struct Mapping {
    pub source: Arc<TableSchema>,
    /// Its lineage changes with anything that changes a computed value or the filter, which repairs the table.
    pub schema: Arc<TableSchema>,
    /// The columns to ask Doris for, to learn which source row one of its rows is. The source's key comes first.
    pub locator: Vec<usize>,
    /// A row can get another key in Doris and keep its key in the source.
    pub key_moves: bool,
    /// A key in Doris can pass from one source row to another.
    pub key_is_reused: bool,
    pub soft_delete: bool,
    program: Program,
    sweep: Sweep,
}

impl Mapping {
    /// `source` must have a key.
    pub(super) fn new(pipeline: &Pipeline, rule: &Transform, source: &Arc<TableSchema>) -> Compiled<Self> {
        let program = Program::compile(pipeline, rule, Some(source))?;
        let located = |cause: String| format!("line {}: {cause}", rule.line);
        let carriers = carriers(&program, source).map_err(located)?;
        let key = key(&program, rule, &carriers).map_err(located)?;
        let key_moves = key
            .iter()
            .flat_map(|&at| &program.outputs[at].inputs.columns)
            .any(|at| !source.key.contains(at));
        if key_moves && pipeline.sink.shards_are_disjoint && matches!(pipeline.source.engine, Engine::Postgres(_)) {
            let cause = "with `sink.shards-are-disjoint`, a row whose `primary-keys` change cannot be found in Doris";
            return Err(located(cause.into()));
        }
        let mut mapping = Self {
            source: source.clone(),
            key_is_reused: !carriers.iter().all(|carrier| key.contains(carrier)),
            locator: carriers
                .iter()
                .chain(key.iter().filter(|at| !carriers.contains(at)))
                .copied()
                .collect(),
            schema: Arc::new(schema(pipeline, rule, &program, source, key)),
            key_moves,
            soft_delete: rule.soft_delete,
            program,
            sweep: Sweep::All,
        };
        mapping.sweep = mapping.choose_sweep();
        if let Sweep::Unmarked { column, .. } = mapping.sweep {
            mapping.locator.push(column);
        }
        Ok(mapping)
    }

    /// Whether the key in Doris has a copy of each column of some unique key of the source. A computed column does not
    /// count, since two values may compute to one.
    pub(super) fn has_unique_key(&self, pipeline: &Pipeline) -> bool {
        let is_contained = |key: &[usize]| !key.is_empty() && key.iter().all(|&index| self.is_copied_into_key(index));
        let is_one_to_one = |&index: &usize| is_rendered_one_to_one(self.source.columns[index].kind, pipeline);
        is_contained(&self.source.key)
            || self
                .source
                .unique_keys
                .iter()
                .any(|key| is_contained(key) && key.iter().all(is_one_to_one))
    }

    /// The projected names of the source's key columns that the key in Doris lacks.
    pub(super) fn find_missing_key_columns(&self) -> Vec<&str> {
        let missing = self.source.key.iter().filter(|&&index| !self.is_copied_into_key(index));
        let outputs = missing.filter_map(|&index| first_copy(&self.program, index));
        outputs
            .map(|output| self.program.outputs[output].name.as_str())
            .collect()
    }

    fn is_copied_into_key(&self, source_index: usize) -> bool {
        self.schema
            .key
            .iter()
            .any(|&output| self.program.outputs[output].copied == Some(source_index))
    }

    fn choose_sweep(&self) -> Sweep {
        if self.filters_on_event() {
            return Sweep::Nothing;
        }
        let unknown = vec![Cell::Absent; self.source.columns.len()];
        let value = |column: usize, kind| match self
            .project(&unknown, Event { kind, ..Event::READ }, &mut Scratch::default())
            .0[column]
        {
            Cell::Value(text) => Some(text.to_vec()),
            Cell::Null | Cell::Absent => None,
        };
        let marker = |(column, Named { inputs, .. }): (usize, &Named)| {
            let is_candidate = inputs.event_type && inputs.columns.is_empty() && !inputs.commit_time;
            let live = is_candidate.then(|| vec![value(column, Event::INSERT), value(column, Event::AFTER)])?;
            (!live.contains(&value(column, Event::DELETE))).then_some(Sweep::Unmarked { column, live })
        };
        let marked = || {
            self.program
                .outputs
                .iter()
                .enumerate()
                .find_map(marker)
                .unwrap_or(Sweep::Nothing)
        };
        if self.soft_delete { marked() } else { Sweep::All }
    }

    /// What is known of a row of Doris from its [`locator`](Self::locator) cells, or from the source's key alone.
    pub fn located<'a>(&self, known: Row<'a>, scratch: &'a mut Scratch) -> Vec<Cell<'a>> {
        let spread = |places: &[usize], width| {
            let mut cells = vec![Cell::Absent; width];
            places
                .iter()
                .zip(known.cells())
                .for_each(|(&at, cell)| cells[at] = cell);
            cells
        };
        if known.cells().count() == self.locator.len() {
            return spread(&self.locator, self.schema.columns.len());
        }
        let event = Event {
            kind: Event::DELETE,
            ..Event::READ
        };
        self.project(&spread(&self.source.key, self.source.columns.len()), event, scratch)
            .0
    }

    /// Whether a row of Doris, known by its [`locator`](Self::locator) cells, may go once the source has no such row.
    pub fn sweeps(&self, cells: &[Cell]) -> bool {
        match &self.sweep {
            Sweep::All => true,
            Sweep::Nothing => false,
            Sweep::Unmarked { column, live } => live
                .iter()
                .any(|value| value.as_deref().map_or(Cell::Null, Cell::Value) == cells[*column]),
        }
    }

    /// Whether the filter can drop a delete, which leaves Doris with rows that the source no longer has.
    pub fn filters_on_event(&self) -> bool {
        self.program
            .filter
            .as_ref()
            .is_some_and(|(_, inputs)| inputs.event_type || inputs.commit_time)
    }

    pub fn filters_on(&self, ids: &[ColumnId]) -> bool {
        let mut filtered = self.program.filter.iter().flat_map(|(_, inputs)| &inputs.columns);
        filtered.any(|&index| ids.contains(&self.source.columns[index].id))
    }

    /// Whether the row passes the filter. `None` if that depends on a cell that is absent.
    pub fn admits(&self, cells: &[Cell], event: Event, scratch: &mut Scratch) -> Result<Option<bool>, Fault> {
        let Some((filter, _)) = &self.program.filter else {
            return Ok(Some(true));
        };
        scratch.text.clear();
        match filter(&mut Frame {
            cells,
            event,
            text: &mut scratch.text,
            spare: &mut scratch.spare,
        }) {
            Ok(passes) => Ok(Some(passes)),
            Err(Gap::Null) => Ok(Some(false)),
            Err(Gap::Absent) => Ok(None),
            Err(Gap::Fault(reason)) => Err(Fault {
                column: "`filter`".into(),
                reason,
            }),
        }
    }

    /// The row as Doris sees it. A cell is absent if one that it needs is, or if it has the fault that is returned.
    pub fn project<'a>(
        &self,
        cells: &[Cell<'a>],
        event: Event,
        scratch: &'a mut Scratch,
    ) -> (Vec<Cell<'a>>, Option<Fault>) {
        let mut fault = self.compute(cells, event, scratch);
        let mut computed = Row::split(&scratch.row).into_iter().flat_map(|(row, _)| row.cells());
        let cell = |output: &Named| output.copied.map(|at| cells[at]).or_else(|| computed.next());
        let mut row = Vec::with_capacity(self.program.outputs.len());
        row.extend(self.program.outputs.iter().filter_map(cell));
        if let Some(&at) = self.schema.key.iter().find(|&&at| row[at] == Cell::Null) {
            row[at] = Cell::Absent;
            fault = Some(Fault {
                column: self.schema.columns[at].name.clone(),
                reason: "a key is NULL".into(),
            });
        }
        (row, fault)
    }

    /// Leaves the computed cells in `scratch.row`.
    fn compute(&self, cells: &[Cell], event: Event, scratch: &mut Scratch) -> Option<Fault> {
        scratch.row.clear();
        let (mut row, mut fault) = (RowWriter::new(&mut scratch.row), None);
        for output in self.program.outputs.iter().filter(|output| output.copied.is_none()) {
            scratch.text.clear();
            scratch.value.clear();
            let mut frame = Frame {
                cells,
                event,
                text: &mut scratch.text,
                spare: &mut scratch.spare,
            };
            match output.node.render(&mut frame, &mut scratch.value) {
                Ok(()) => row.value(&scratch.value),
                Err(Gap::Null) => row.null(),
                Err(Gap::Absent) => row.absent(),
                Err(Gap::Fault(reason)) => {
                    row.absent();
                    fault = fault.or(Some(Fault {
                        column: output.name.clone(),
                        reason,
                    }));
                }
            }
        }
        fault
    }
}

/// Whether distinct values of a column outside the source's key have distinct text. Instants in a repeated hour do not,
/// nor do the numbers in a MySQL `TINYINT(1)`.
fn is_rendered_one_to_one(kind: ColumnType, pipeline: &Pipeline) -> bool {
    match kind {
        ColumnType::DateTime { .. } => pipeline.time_zone.following(jiff::Timestamp::MIN).next().is_none(),
        ColumnType::Boolean => matches!(pipeline.source.engine, Engine::Postgres(_)),
        _ => true,
    }
}

fn first_copy(program: &Program, column: usize) -> Option<usize> {
    program.outputs.iter().position(|output| output.copied == Some(column))
}

/// The outputs that hold the source's key. Without them, a row of Doris could not be traced to its source row.
fn carriers(program: &Program, source: &TableSchema) -> Compiled<Vec<usize>> {
    let carrier = |&index: &usize| {
        let name = &source.columns[index].name;
        first_copy(program, index).ok_or_else(|| format!("the projection must keep key column {name}, under any name"))
    };
    source.key.iter().map(carrier).collect()
}

fn key(program: &Program, rule: &Transform, carriers: &[usize]) -> Compiled<Vec<usize>> {
    let mut key = Vec::new();
    for name in &rule.primary_keys {
        let at = program
            .output(name)
            .ok_or_else(|| format!("`primary-keys` names {name}, which is not projected"))?;
        let Inputs {
            event_type,
            commit_time,
            ..
        } = program.outputs[at].inputs;
        if event_type || commit_time {
            return Err(format!(
                "`primary-keys` names {name}, which differs from one change of a row to the next"
            ));
        }
        if !key.contains(&at) {
            key.push(at);
        }
    }
    Ok(if key.is_empty() { carriers.to_vec() } else { key })
}

fn schema(
    pipeline: &Pipeline,
    rule: &Transform,
    program: &Program,
    source: &TableSchema,
    key: Vec<usize>,
) -> TableSchema {
    let texts = [&rule.projection, &rule.filter].map(|sql| sql.as_ref().map(|sql| &sql.text));
    let zone = (
        pipeline.time_zone.iana_name(),
        pipeline.time_zone.to_offset(jiff::Timestamp::UNIX_EPOCH).seconds(),
    );
    let rule = digest(&(texts, &rule.primary_keys, rule.soft_delete, zone));
    let computed = program
        .outputs
        .iter()
        .filter(|output| output.copied.is_none())
        .map(|output| &output.inputs);
    let mut typed = Inputs {
        columns: source.key.iter().copied().collect(),
        ..Inputs::default()
    };
    computed
        .chain(program.filter.iter().map(|(_, inputs)| inputs))
        .for_each(|inputs| typed.add(inputs));
    let ids: Vec<_> = program
        .named
        .columns
        .iter()
        .chain(&source.key)
        .map(|&at| source.columns[at].id)
        .collect();
    let kinds: Vec<_> = typed
        .columns
        .iter()
        .map(|&at| unsized_kind(source.columns[at].kind))
        .collect();
    let column = |(at, output): (usize, &Named)| {
        let (name, native) = (output.name.clone(), format!("{RULE_NOTE}{rule:x}"));
        let id = COMPUTED | digest(&name) as ColumnId;
        match output.copied {
            Some(index) if first_copy(program, index) == Some(at) => Column {
                name,
                native,
                ..source.columns[index].clone()
            },
            Some(index) => Column {
                id,
                name,
                native,
                ..source.columns[index].clone()
            },
            None => Column {
                id,
                name,
                native,
                kind: output.node.kind(),
                fill: Fill::Unknown,
            },
        }
    };
    TableSchema {
        name: source.name.clone(),
        lineage: digest(&(source.lineage, rule, ids, kinds)),
        columns: program.outputs.iter().enumerate().map(column).collect(),
        key,
        deferrable_key: source.deferrable_key,
        unique_keys: Vec::new(),
        rejection: None,
    }
}

/// No expression depends on how long a text may be.
fn unsized_kind(kind: ColumnType) -> ColumnType {
    if matches!(kind, ColumnType::Varchar { .. }) {
        ColumnType::Text
    } else {
        kind
    }
}

/// It is saved, so it must come out the same in every build.
fn digest(value: &impl serde::Serialize) -> u64 {
    xxh3_64(&postcard::to_vec(value).expect("plain data can be written"))
}
