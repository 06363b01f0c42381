//! Tells rows that are on their way from rows that are wrong, by reading them again.
//!
//! A suspect is cleared when the two sides agree on it, or when the target shows a version that the source held during
//! this check. It is wrong when it stays different while its source row rests. Otherwise it was not compared.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::diff::{Collector, Finding, Scope, Servers, diff};
use crate::finding_counter::FindingCounter;
use crate::job::Job;
use crate::layout::Layout;
use crate::read_error::ReadError;
use crate::{GapKind, NotCompared, Options, Progress, row};

const PAUSE: Duration = Duration::from_millis(50);
/// The whole recheck takes at most this many times its patience, and at least this many rounds.
const PATIENCE_MULTIPLE: u32 = 6;
const MIN_ROUNDS: u32 = 2;
const KEYS_IN_QUERY: usize = 1000;
/// With more than this share of a large table suspect, reading all of it is quicker than asking for keys.
const LOOKUP_SHARE: u64 = 20;
const SUSPECT_OVERHEAD_BYTES: usize = 400;

struct Suspect {
    findings: Vec<Finding<'static>>,
    /// Digests of what the source held in earlier readings.
    source_versions: Vec<u64>,
    source_changed: Option<Instant>,
}

fn digest<'a>(findings: &'a [Finding<'_>], side: impl Fn(&'a Finding<'_>) -> Option<&'a [u8]>) -> u64 {
    let hashes = findings
        .iter()
        .filter_map(|finding| Some(xxh3_64_with_seed(side(finding)?, finding.count)));
    hashes.fold(0, u64::wrapping_add)
}

impl Suspect {
    /// Takes a reading that still differs. True if the target has reached what the source held in an earlier one.
    fn update(&mut self, findings: Vec<Finding<'static>>, keyed: bool) -> bool {
        let before = digest(&self.findings, |finding| finding.source.as_deref());
        if digest(&findings, |finding| finding.source.as_deref()) != before {
            self.source_changed = Some(Instant::now());
            self.source_versions.push(before);
        }
        self.findings = findings;
        let is_one_row = keyed
            && matches!(
                &self.findings[..],
                [Finding {
                    repeats: false,
                    count: 1,
                    ..
                }]
            );
        is_one_row
            && self
                .source_versions
                .contains(&digest(&self.findings, |finding| finding.target.as_deref()))
    }
}

pub(crate) struct Suspects {
    layout: Arc<Layout>,
    options: Options,
    by_identity: HashMap<u64, Suspect>,
    room_bytes: usize,
}

impl Suspects {
    pub(crate) fn new(layout: Arc<Layout>, options: &Options, room_bytes: usize) -> Self {
        Self {
            layout,
            options: options.clone(),
            by_identity: HashMap::new(),
            room_bytes,
        }
    }

    pub(crate) fn room(&self) -> usize {
        self.room_bytes
    }

    /// Keeps a finding for later, if it fails and there is room.
    pub(crate) fn take_on(&mut self, finding: &Finding<'_>) -> bool {
        let rows = finding.source.iter().chain(&finding.target);
        let bytes = SUSPECT_OVERHEAD_BYTES + rows.map(|row| row.len()).sum::<usize>();
        if bytes > self.room_bytes || !finding.fails(&self.layout, &self.options) {
            return false;
        }
        self.room_bytes -= bytes;
        let new = || Suspect {
            findings: Vec::with_capacity(1),
            source_versions: Vec::new(),
            source_changed: None,
        };
        let suspect = self
            .by_identity
            .entry(self.layout.identity_hash(finding.row()))
            .or_insert_with(new);
        suspect.findings.push(finding.clone().into_owned());
        true
    }

    /// For each key column that can be asked for, the literals of these suspects.
    fn literals(&self, identities: &[u64]) -> Vec<(usize, String)> {
        let findings = || {
            identities
                .iter()
                .flat_map(|identity| &self.by_identity[identity].findings)
        };
        // A lookup by key may show only one of two rows that a scan returns.
        if findings().any(|finding| finding.repeats) {
            return Vec::new();
        }
        let list = |at: usize| {
            let literal =
                |finding: &Finding<'_>| self.layout.columns[at].rule.literal(row::cells(finding.row()).nth(at)?);
            let literals: BTreeSet<String> = findings().map(literal).collect::<Option<_>>()?;
            Some((at, Vec::from_iter(literals).join(", ")))
        };
        (0..self.layout.key_columns).filter_map(list).collect()
    }
}

/// The findings about some suspects.
struct Reading {
    layout: Arc<Layout>,
    wanted: Arc<HashSet<u64>>,
    found: HashMap<u64, Vec<Finding<'static>>>,
}

impl Collector for Reading {
    fn found(&mut self, finding: Finding<'_>) {
        // Without a key, a suspect may now be the target half of a pair.
        let identities = finding
            .source
            .iter()
            .chain(&finding.target)
            .map(|row| self.layout.identity_hash(row));
        if let Some(identity) = identities.into_iter().find(|identity| self.wanted.contains(identity)) {
            self.found
                .entry(identity)
                .or_insert_with(|| Vec::with_capacity(1))
                .push(finding.into_owned());
        }
    }
}

/// A table that has been read once.
pub(crate) struct Check {
    pub(crate) job: Job,
    pub(crate) counter: FindingCounter,
    pub(crate) suspects: Suspects,
}

impl Check {
    /// The rows that were read and can be called neither right nor wrong.
    pub(crate) fn list_gaps(&self) -> Vec<NotCompared> {
        let table = &self.job.target.table;
        let mut gaps = self.counter.ambiguous_rows.list_gaps(table, &self.job.layout);
        if self.job.has_mixed_deletes && self.counter.counts.kept > 0 {
            let what = format!("{} rows only in {table}", self.counter.counts.kept);
            let why = "only some of its source tables keep deleted rows, and no column marks them";
            let gap = NotCompared::new(GapKind::Ambiguous, what, why);
            gaps.push(gap.with_allow_name(format_args!("{table}:history")));
        }
        gaps
    }

    async fn read_suspects(&mut self, servers: &mut Servers, options: &Options) -> Result<(), ReadError> {
        let identities: Vec<u64> = self.suspects.by_identity.keys().copied().collect();
        if identities.is_empty() {
            return Ok(());
        }
        if identities.len() <= KEYS_IN_QUERY || identities.len() as u64 * LOOKUP_SHARE < self.counter.counts.source_rows
        {
            let lookups: Vec<_> = identities
                .chunks(KEYS_IN_QUERY)
                .map(|chunk| (chunk, self.suspects.literals(chunk)))
                .collect();
            let mut complete = lookups.iter().all(|(_, values)| !values.is_empty());
            for (chunk, values) in lookups {
                // A server may refuse a literal, as PostgreSQL does one that is no UUID.
                complete = complete && self.read(servers, chunk, values, options).await.is_ok();
            }
            if complete {
                return Ok(());
            }
        }
        self.read(servers, &identities, Vec::new(), options).await
    }

    async fn read(
        &mut self,
        servers: &mut Servers,
        identities: &[u64],
        values: Vec<(usize, String)>,
        options: &Options,
    ) -> Result<(), ReadError> {
        let layout = self.job.layout.clone();
        let wanted = Arc::new(identities.iter().copied().collect::<HashSet<_>>());
        let scope = Scope {
            values,
            identities: layout.is_keyed().then(|| wanted.clone()),
        };
        let reading = Reading {
            layout: layout.clone(),
            wanted,
            found: HashMap::new(),
        };
        let mut found = diff(servers, &self.job, scope, options.memory_bytes, reading)
            .await?
            .found;
        for identity in identities {
            let Some(suspect) = self.suspects.by_identity.get_mut(identity) else {
                continue;
            };
            let findings = found.remove(identity).unwrap_or_default();
            if !findings.iter().any(|finding| finding.fails(&layout, options)) {
                findings.iter().for_each(|finding| self.counter.add(finding));
            } else if !suspect.update(findings, layout.is_keyed()) {
                continue;
            }
            self.suspects.by_identity.remove(identity);
            self.counter.settled += 1;
        }
        Ok(())
    }

    /// Counts the suspects whose source rested. Returns how many those were, and how many were not.
    fn close(&mut self, rest: Duration) -> (usize, usize) {
        let suspects = self.suspects.by_identity.drain().map(|(_, suspect)| suspect);
        let (wrong, moving): (Vec<_>, Vec<_>) =
            suspects.partition(|suspect| suspect.source_changed.is_none_or(|at| at.elapsed() >= rest));
        wrong
            .iter()
            .flat_map(|suspect| &suspect.findings)
            .for_each(|finding| self.counter.add(finding));
        (wrong.len(), moving.len())
    }
}

/// Reads every table's suspects until they stop clearing, then counts what is left.
pub(crate) async fn settle(
    servers: &mut Servers,
    checks: &mut [Check],
    options: &Options,
    unknown: &mut Vec<NotCompared>,
) {
    if options.recheck.is_zero() {
        return;
    }
    let remaining = |checks: &[Check]| {
        checks
            .iter()
            .map(|check| check.suspects.by_identity.len())
            .sum::<usize>()
    };
    let started = Instant::now();
    let mut last_cleared = Instant::now();
    let mut rounds = 0;
    let mut errors = HashMap::new();
    while let rows @ 1.. = remaining(checks) {
        (options.progress)(Progress::Rechecking { rows });
        let round_started = Instant::now();
        let is_last =
            last_cleared.elapsed() >= options.recheck || started.elapsed() / PATIENCE_MULTIPLE >= options.recheck;
        errors.clear();
        for (at, check) in checks.iter_mut().enumerate() {
            errors.extend(
                check
                    .read_suspects(servers, options)
                    .await
                    .err()
                    .map(|error| (at, error)),
            );
        }
        rounds += 1;
        if remaining(checks) < rows {
            last_cleared = Instant::now();
        }
        if remaining(checks) == 0 || (is_last && rounds >= MIN_ROUNDS) {
            break;
        }
        // Leaves the servers alone for at least half of the time.
        tokio::time::sleep(round_started.elapsed().min(options.recheck).max(PAUSE)).await;
    }
    conclude(checks, &errors, options, unknown);
}

fn conclude(
    checks: &mut [Check],
    errors: &HashMap<usize, ReadError>,
    options: &Options,
    unknown: &mut Vec<NotCompared>,
) {
    let mut any_wrong = false;
    let mut note = |check: &Check, rows: u64, why: &dyn std::fmt::Display| {
        if rows > 0 {
            let what = format!("{rows} differing rows of {}", check.job.target.table);
            unknown.push(NotCompared::new(GapKind::Unsettled, what, why));
        }
    };
    for (at, check) in checks.iter_mut().enumerate() {
        if let Some(error) = errors.get(&at) {
            note(
                check,
                check.suspects.by_identity.len() as u64,
                &format_args!("reading them again failed: {error}"),
            );
        } else {
            let (wrong, moving) = check.close(options.recheck / 2);
            any_wrong |= wrong > 0;
            note(
                check,
                moving as u64,
                &"they kept changing in the source, and the target never caught up",
            );
        }
    }
    // Rows for which there was no room count as wrong only if some that were read again are.
    if !any_wrong {
        for check in checks {
            let rows = check.counter.withdraw_failures();
            note(
                check,
                rows,
                &"they were too many to read again; verify when the pipeline has caught up",
            );
        }
    }
}
