//! The protocol against a model of the source and of Doris, with crashes at any moment.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use proptest::prelude::*;
use tokio::time::Instant;

use super::*;
use crate::config::Pipeline;
use crate::model::testing::{build_pipeline, cells, rows, schema};
use crate::model::{Cell, ChangeOffset, Checkpoint, ColumnType, KeyId, Position, Rows, Span, TableSchema};
use crate::sink::{self, DorisTable, Encoder, Layout};
use crate::snapshot::{Fetched, JobCause, Request, SnapshotPlanner, SnapshotProgress};
use crate::source::{Bound, Chunk, Selection};
use crate::state::testing::MemoryStorage;
use crate::state::{BufferRecord, Change, Progress, State};

static PIPELINE: LazyLock<Arc<Pipeline>> = LazyLock::new(|| Arc::new(build_pipeline()));

const KEYS: u8 = 6;
const LIMITS: Limits = Limits {
    rows: 1000,
    bytes: 1 << 20,
};

/// A key's value, or `None` where it has no row.
type Version = Option<usize>;

#[derive(Debug, Clone, Copy)]
enum Write {
    Put,
    /// A put whose value the log leaves out.
    Unlogged,
    Delete,
}

#[derive(Debug, Clone, Copy)]
enum Step {
    Stream,
    Seal,
    Finish,
    /// The read sees this many transactions more than the stream has delivered.
    Read(usize),
    Release,
    Save,
    Crash {
        commits: bool,
        remembered: bool,
    },
}

fn table() -> Arc<TableSchema> {
    Arc::new(schema(&[(1, "id", ColumnType::Int), (2, "v", ColumnType::Int)]))
}

fn name() -> DorisTable {
    DorisTable {
        database: "d".into(),
        table: "t".into(),
    }
}

fn through(txns: usize) -> Position {
    Span::through(0, txns as u64).into()
}

fn open(state: &State, table: Arc<TableSchema>) -> (TargetTable, Cursor) {
    let Progress { resume, settled } = state.progress.clone().unwrap_or_default();
    let context = TableContext {
        pipeline: PIPELINE.clone(),
        store: MemoryStorage::new().open_store(),
        status: Arc::default(),
        release: sink::Release::Unknown,
        settled,
        stream_only: None,
    };
    let saved = state.targets.get(&name()).cloned().unwrap_or_default();
    let mut target = TargetTable::new(name(), saved, Rc::new(context));
    let index = target.ensure_replicator(&table.name);
    let rules = sink::Rules {
        max_string_bytes: 99,
        full_deletes: false,
        release: sink::Release::Unknown,
    };
    let encoder = Encoder::new(&table, &Layout::merging(&[&table], false).unwrap(), None, rules);
    target.replicators[index].declare(Declared::Table(table.clone()), |_| Ok(None));
    target.replicators[index].bind(super::replicator::RowEncoder::Doris(encoder), false);
    target.replicators[index].applied = Some(table);
    (
        target,
        Cursor::new(Checkpoint {
            position: resume,
            state: Vec::new(),
        }),
    )
}

fn lines(body: &[u8]) -> Vec<(u8, Version)> {
    let line = |row: serde_json::Value| {
        let number = |name: &str| row[name].as_str().map(|text| text.parse::<usize>().unwrap());
        (number("id").unwrap() as u8, number("v"))
    };
    serde_json::Deserializer::from_slice(body)
        .into_iter()
        .map(|row| line(row.unwrap()))
        .collect()
}

struct World {
    log: Vec<Vec<(u8, Write, Version)>>,
    /// For each key, the version that Doris has and those that may still follow it.
    doris: BTreeMap<u8, Vec<Version>>,
    state: State,
    target: TargetTable,
    cursor: Cursor,
    in_flight: Option<Vec<u8>>,
    tickets: u64,
}

impl World {
    /// The source starts with every key at zero, and Doris with none.
    fn new(writes: &[Vec<(u8, Write)>]) -> Self {
        let mut doris: BTreeMap<_, _> = (0..KEYS).map(|key| (key, vec![None, Some(0)])).collect();
        let mut numbers = 1..;
        let mut logged = |&(key, write): &(u8, Write)| {
            let version = numbers.next().filter(|_| !matches!(write, Write::Delete));
            doris.get_mut(&key).unwrap().push(version);
            (key, write, version)
        };
        let log = writes.iter().map(|txn| txn.iter().map(&mut logged).collect()).collect();
        let mut state = State::default();
        state.apply(Change::Progress(Progress {
            resume: through(0),
            settled: through(0),
        }));
        let (mut target, cursor) = open(&state, table());
        (target.replicators[0].planner, target.replicators[0].is_dirty) =
            (SnapshotPlanner::new(Some(SnapshotProgress::copying())), true);
        target
            .take_replicator_changes()
            .into_iter()
            .for_each(|change| state.apply(change));
        Self {
            log,
            doris,
            state,
            target,
            cursor,
            in_flight: None,
            tickets: 0,
        }
    }

    fn source(&self, key: u8, txns: usize) -> Version {
        self.log[..txns]
            .iter()
            .flatten()
            .rfind(|(written, ..)| *written == key)
            .map_or(Some(0), |(.., version)| *version)
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Stream => self.stream(),
            Step::Seal => self.seal(),
            Step::Finish => self.finish(),
            Step::Read(ahead) => self.read(ahead),
            Step::Release => {
                let (replicator, mut out) = self.target.build_output(0, &self.cursor);
                replicator.release_reads(&mut out).unwrap();
            }
            Step::Save => {
                let SafeBoundaries { loaded, resumable } = self.target.find_safe_boundaries(&self.cursor);
                let mut progress = self.state.progress.clone().unwrap();
                progress.settled.merge(&loaded.position);
                self.state.apply(Change::Progress(Progress {
                    resume: resumable.resume.position.clone(),
                    ..progress
                }));
            }
            Step::Crash { commits, remembered } => self.crash(commits, remembered),
        }
        self.target
            .take_replicator_changes()
            .into_iter()
            .for_each(|change| self.state.apply(change));
    }

    fn stream(&mut self) {
        let ended = self.cursor.position().last(0).unwrap();
        let Some(txn) = self.log.get(ended as usize) else {
            return;
        };
        if !self.cursor.is_open() {
            self.cursor.begin(Some(Span::through(0, ended + 1)), 0);
        }
        let replicator = &self.target.replicators[0];
        if let Some(&(key, write, version)) = txn.get(replicator.next_ordinal(&self.cursor) as usize - 1) {
            let text = version
                .filter(|_| matches!(write, Write::Put))
                .map_or(format!("{key},?"), |v| format!("{key},{v}"));
            let row = cells(&text);
            let is_loaded = self.target.has_loaded(replicator, &self.cursor);
            let (old, new) = if version.is_some() {
                (None, Some(&row[..]))
            } else {
                (Some(&row[..]), None)
            };
            let (replicator, mut out) = self.target.build_output(0, &self.cursor);
            replicator
                .take(
                    RowChange {
                        old,
                        new,
                        is_insert: false,
                    },
                    is_loaded,
                    &mut out,
                )
                .unwrap();
        } else {
            self.cursor.end();
        }
        self.cursor.advance_boundary(0);
    }

    fn seal(&mut self) {
        if self.in_flight.is_none()
            && self.target.is_caught_up(&self.cursor)
            && let Some((sealed, record)) = self.target.seal(&self.cursor, Instant::now())
        {
            self.state.apply(Change::Buffer(name(), record));
            self.in_flight = Some(sealed.body);
        }
    }

    fn commit(&mut self, body: &[u8]) {
        let lines = lines(body);
        assert_eq!(
            lines.iter().copied().collect::<BTreeMap<_, _>>().len(),
            lines.len(),
            "a key twice in {lines:?}"
        );
        for (key, version) in lines {
            let future = self.doris.get_mut(&key).unwrap();
            let reached = future.iter().position(|later| *later == version);
            future.drain(..reached.unwrap_or_else(|| panic!("key {key} went back to {version:?}")));
        }
    }

    fn finish(&mut self) {
        if let Some(body) = self.in_flight.take() {
            self.commit(&body);
            self.state.apply(self.target.finish_load(body));
        }
    }

    fn read(&mut self, ahead: usize) {
        self.tickets += 1;
        let (written, loaded) = (self.target.buffer.written(), self.target.buffer.loaded());
        let request = self
            .target
            .is_caught_up(&self.cursor)
            .then(|| self.target.replicators[0].planner.next(self.tickets, written, loaded));
        let txns = (self.cursor.reach().last(0).unwrap() as usize + ahead).min(self.log.len());
        let chunk = |keys: &[u8], more| {
            let found: Vec<_> = keys
                .iter()
                .filter_map(|&key| Some(format!("{key},{}", self.source(key, txns)?)))
                .collect();
            Chunk {
                rows: rows(&found.iter().map(String::as_str).collect::<Vec<_>>()),
                high_watermark: through(txns),
                more,
            }
        };
        let fetched = match request.flatten() {
            None => return,
            Some(Request::Split) => Fetched::Bounds(vec![Bound(vec![KEYS / 2])]),
            Some(Request::Read(Selection::Range { after, through })) => {
                let first = after.map_or(0, |bound| bound.0[0] + 1);
                let keys: Vec<_> = (first..=through.map_or(KEYS - 1, |bound| bound.0[0])).take(2).collect();
                Fetched::Range(chunk(&keys, keys.get(1).map(|last| Bound(vec![*last]))))
            }
            Some(Request::Read(Selection::Keys(asked))) => {
                let keys: Vec<_> = asked.iter().map(|key| key.bytes()[1] - b'0').collect();
                Fetched::Keys {
                    chunk: chunk(&keys, None),
                    asked,
                }
            }
            Some(Request::Search(_)) => unreachable!("nothing here asks Doris"),
        };
        self.target.replicators[0].planner.fetched(self.tickets, Some(fetched));
    }

    fn crash(&mut self, commits: bool, remembered: bool) {
        if let Some(body) = self.in_flight.take().filter(|_| commits) {
            self.commit(&body);
            let BufferRecord { durable, in_doubt, .. } = &mut self.state.targets.get_mut(&name()).unwrap().buffer;
            in_doubt
                .take_if(|_| remembered)
                .inspect(|in_doubt| durable.merge(in_doubt));
        }
        (self.target, self.cursor) = open(&self.state, table());
    }
}

fn writes() -> impl Strategy<Value = Vec<Vec<(u8, Write)>>> {
    let write = prop_oneof![4 => Just(Write::Put), 1 => Just(Write::Unlogged), 2 => Just(Write::Delete)];
    prop::collection::vec(prop::collection::vec((0..KEYS, write), 1..5), 1..16)
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        10 => Just(Step::Stream),
        4 => Just(Step::Seal),
        2 => Just(Step::Finish),
        3 => (0..3usize).prop_map(Step::Read),
        3 => Just(Step::Release),
        2 => Just(Step::Save),
        1 => any::<(bool, bool)>().prop_map(|(commits, remembered)| Step::Crash { commits, remembered }),
    ];
    prop::collection::vec(step, 0..250)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 600, ..Default::default() })]

    #[test]
    fn through_any_crashes_no_row_goes_back_and_doris_ends_equal(writes in writes(), steps in steps()) {
        let mut world = World::new(&writes);
        let calm = [Step::Stream, Step::Read(0), Step::Release, Step::Seal, Step::Finish];
        steps.into_iter().chain(calm.into_iter().cycle().take(calm.len() * 100)).for_each(|step| world.step(step));

        for key in 0..KEYS {
            prop_assert_eq!(world.doris[&key][0], world.source(key, world.log.len()), "key {}", key);
        }
    }
}

/// The load that one transaction of updates gives.
fn load_of(table: TableSchema, updates: &[(&str, &str)]) -> BTreeMap<u8, Version> {
    let (mut target, mut cursor) = open(&State::default(), Arc::new(table));
    cursor.begin(Some(Span::through(0, 1)), 0);
    let (replicator, mut out) = target.build_output(0, &cursor);
    for (old, new) in updates.iter().map(|(old, new)| (cells(old), cells(new))) {
        replicator
            .take(
                RowChange {
                    old: Some(&old),
                    new: Some(&new),
                    is_insert: false,
                },
                false,
                &mut out,
            )
            .unwrap();
    }
    replicator.apply_deferred(&mut out).unwrap();
    lines(&target.seal(&cursor, Instant::now()).unwrap().0.body)
        .into_iter()
        .collect()
}

#[test]
fn a_changed_key_is_deleted_unless_another_row_moves_in() {
    let load = load_of(TableSchema::clone(&table()), &[("2,20", "3,20"), ("1,10", "2,10")]);

    assert_eq!(load, [(1, None), (2, Some(10)), (3, Some(20))].into());
}

#[test]
fn rows_that_swap_a_deferrable_key_both_survive() {
    let table = TableSchema {
        deferrable_key: true,
        ..TableSchema::clone(&table())
    };

    assert_eq!(
        load_of(table, &[("1,10", "2,10"), ("2,20", "1,20")]),
        [(1, Some(20)), (2, Some(10))].into()
    );
}

fn write(buffer: &mut LoadBuffer, key: usize, line: &[u8]) {
    let id = KeyId::of(&table(), &[Cell::Value(key.to_string().as_bytes())], 0).unwrap();
    buffer
        .write(id, Cursor::new(Checkpoint::default()).boundary(), 0, |body| {
            std::io::Write::write_all(body, line)
        })
        .unwrap();
}

#[test]
fn the_interval_spaces_loads_but_a_quiet_or_full_buffer_goes_at_once() {
    let (mut buffer, now, interval) = (
        LoadBuffer::new(Limits { rows: 2, ..LIMITS }),
        Instant::now(),
        Duration::from_secs(10),
    );
    write(&mut buffer, 1, b"a");
    assert_eq!(buffer.due(interval, now), Some(now));

    let sealed = buffer.seal(ChangeOffset::default(), now).unwrap();
    write(&mut buffer, 1, b"b");
    assert_eq!(buffer.due(interval, now), None);

    buffer.finish(sealed.body);
    assert_eq!(buffer.due(interval, now), Some(now + interval));

    write(&mut buffer, 2, b"c");
    assert_eq!(buffer.due(interval, now), Some(now));
}

#[test]
fn a_hot_key_does_not_grow_its_buffer() {
    let mut buffer = LoadBuffer::new(LIMITS);
    write(&mut buffer, 1, b"cold;");
    (0..2000).for_each(|round| write(&mut buffer, 2, format!("{round:1000}").as_bytes()));

    assert!(buffer.bytes() < 300_000);
    assert_eq!(
        buffer.seal(ChangeOffset::default(), Instant::now()).unwrap().body,
        format!("cold;{:1000}", 1999).as_bytes()
    );
}

#[test]
fn the_resume_offset_stays_before_a_prepared_transaction_until_it_is_decided() {
    let mut cursor = Cursor::new(Checkpoint {
        position: through(0),
        state: Vec::new(),
    });
    let mut resume_after = |number, event: fn(&mut Cursor)| {
        cursor.begin(Some(Span::through(0, number)), 0);
        event(&mut cursor);
        cursor.end();
        cursor.advance_boundary(0);
        cursor.boundary().resume.position.clone()
    };

    assert_eq!(resume_after(1, |_| {}), through(1));
    assert_eq!(resume_after(2, |cursor| cursor.hold(b"x".into())), through(1));
    assert_eq!(resume_after(3, |cursor| cursor.hold(b"y".into())), through(1));
    assert_eq!(resume_after(4, |cursor| cursor.release(b"x".into())), through(2));
    assert_eq!(resume_after(5, |cursor| cursor.release(b"y".into())), through(5));
}

#[test]
fn doris_is_searched_only_once_it_has_all_that_came_before() {
    let (mut planner, cursor) = (SnapshotPlanner::new(None), Cursor::new(Checkpoint::default()));
    assert!(planner.request_matching(JobCause::Cascade, &[2], &rows(&["7"]), cursor.boundary()));

    assert!(planner.next(1, 5, 4).is_none());
    assert!(matches!(planner.next(1, 9, 5), Some(Request::Search(_))));

    let chunk = Chunk {
        rows: Rows::default(),
        high_watermark: Position::default(),
        more: None,
    };
    planner.fetched(
        1,
        Some(Fetched::Keys {
            asked: Rows::default(),
            chunk,
        }),
    );
    let read = planner.take_ready(cursor.position()).unwrap();
    planner.advance(read, 9);
    assert!(planner.is_idle());
}

#[test]
fn a_repair_during_a_copy_lets_it_finish_and_then_copies_again() {
    let mut planner = SnapshotPlanner::new(Some(SnapshotProgress::copying()));
    let answer = |planner: &mut SnapshotPlanner, fetched| {
        let request = planner.next(1, 0, 0).unwrap();
        planner.fetched(1, Some(fetched));
        let read = planner.take_ready(&Position::default()).unwrap();
        planner.advance(read, 0);
        request
    };
    let chunk = |more| {
        Fetched::Range(Chunk {
            rows: Rows::default(),
            high_watermark: Position::default(),
            more,
        })
    };
    answer(&mut planner, Fetched::Bounds(Vec::new()));
    answer(&mut planner, chunk(Some(Bound(vec![7]))));

    assert!(planner.repeat());

    assert!(matches!(
        answer(&mut planner, chunk(None)),
        Request::Read(Selection::Range { after: Some(_), .. })
    ));
    assert!(planner.note_loaded(0));
    assert_eq!(planner.saved(), Some(&SnapshotProgress::sweeping()));
}
