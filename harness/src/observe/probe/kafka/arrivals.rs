//! Matches records to samples, in whichever order the two come.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use crate::observe::anomaly::Seen;
use crate::observe::probe::Observation;

/// Five seconds at 20,000 rows a second. A sample is usually registered within milliseconds of its commit.
const MAX_RECENT_ARRIVALS: usize = 100_000;

/// The index of a generated table, and a key number.
pub type RowId = (usize, u64);

#[derive(Clone, Copy)]
pub struct Arrival {
    pub row_id: RowId,
    pub row: Seen,
    pub read_at: Instant,
    /// False if the record was written before the probe began to read its partition.
    pub is_timely: bool,
}

#[derive(Clone, Copy)]
pub struct ExpectedChange {
    pub row_id: RowId,
    pub sample_number: u64,
    /// [`Seen::Unmarked`] for an insert into a table that has no marker.
    pub row: Seen,
}

impl ExpectedChange {
    /// Whether a record with `row` holds this change or a later one.
    fn is_shown_by(&self, row: Seen) -> bool {
        match (self.row, row) {
            (_, Seen::Deleted) | (Seen::Unmarked, _) => true,
            (Seen::Version(expected), Seen::Version(shown)) => shown >= expected,
            _ => false,
        }
    }
}

#[derive(Clone, Copy)]
enum MatchState {
    Awaited,
    Matched(Arrival),
    /// Its record may be among those that were evicted.
    Unknown,
}

#[derive(Default)]
pub struct Arrivals {
    recent: VecDeque<Arrival>,
    last_evicted_read_at: Option<Instant>,
    registered: HashMap<RowId, Vec<(ExpectedChange, MatchState)>>,
}

impl Arrivals {
    pub fn record_arrival(&mut self, arrival: Arrival) {
        for (change, state) in self.registered.get_mut(&arrival.row_id).into_iter().flatten() {
            if matches!(state, MatchState::Awaited) && change.is_shown_by(arrival.row) {
                *state = MatchState::Matched(arrival);
            }
        }
        if self.recent.len() == MAX_RECENT_ARRIVALS {
            self.last_evicted_read_at = self.recent.pop_front().map(|evicted| evicted.read_at);
        }
        self.recent.push_back(arrival);
    }

    /// `change` was not written before `due`.
    pub fn register_change(&mut self, change: ExpectedChange, due: Instant) {
        let first_index = self.recent.partition_point(|arrival| arrival.read_at < due);
        let is_match = |arrival: &&Arrival| arrival.row_id == change.row_id && change.is_shown_by(arrival.row);
        let is_exact = |arrival: &Arrival| arrival.row == change.row;
        let may_be_evicted = self.last_evicted_read_at >= Some(due);
        let state = match self.recent.range(first_index..).find(is_match) {
            Some(arrival) if is_exact(arrival) || !may_be_evicted => MatchState::Matched(*arrival),
            _ if may_be_evicted => MatchState::Unknown,
            _ => MatchState::Awaited,
        };
        self.registered.entry(change.row_id).or_default().push((change, state));
    }

    pub fn forget_change(&mut self, change: ExpectedChange) {
        let mut changes = self.registered.remove(&change.row_id).unwrap_or_default();
        changes.retain(|(other, _)| other.sample_number != change.sample_number);
        if !changes.is_empty() {
            self.registered.insert(change.row_id, changes);
        }
    }

    /// `None` if the time of the change's arrival cannot be known.
    pub fn get_observation(&self, change: ExpectedChange) -> Option<Observation> {
        let mut changes = self.registered.get(&change.row_id)?.iter();
        let (_, state) = changes.find(|(other, _)| other.sample_number == change.sample_number)?;
        match state {
            MatchState::Awaited => Some(Observation {
                has_arrived: false,
                time: Instant::now(),
                row: Seen::Absent,
            }),
            MatchState::Matched(arrival) => arrival.is_timely.then_some(Observation {
                has_arrived: true,
                time: arrival.read_at,
                row: arrival.row,
            }),
            MatchState::Unknown => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;
    use std::time::Duration;

    use super::*;

    static START_TIME: LazyLock<Instant> = LazyLock::new(Instant::now);
    const CHANGE: ExpectedChange = ExpectedChange {
        row_id: (0, 7),
        sample_number: 1,
        row: Seen::Version(5),
    };

    fn build_arrival(key: u64, version: u64, second: u64) -> Arrival {
        Arrival {
            row_id: (0, key),
            row: Seen::Version(version),
            read_at: *START_TIME + Duration::from_secs(second),
            is_timely: true,
        }
    }

    #[test]
    fn the_first_record_of_the_version_gives_the_time_whenever_the_sample_is_registered() {
        let records = [(7, 4, 1), (8, 5, 2), (7, 5, 3), (7, 6, 4), (7, 5, 5)];
        for registration_index in 0..records.len() {
            let mut arrivals = Arrivals::default();
            for (index, (key, version, second)) in records.into_iter().enumerate() {
                if index == registration_index {
                    arrivals.register_change(CHANGE, *START_TIME);
                }
                arrivals.record_arrival(build_arrival(key, version, second));
            }

            let observation = arrivals.get_observation(CHANGE).unwrap();
            assert!(observation.has_arrived);
            assert_eq!((observation.time - *START_TIME).as_secs(), 3);
        }
    }

    #[test]
    fn a_record_that_was_evicted_gives_no_time_and_memory_stays_bounded() {
        let mut arrivals = Arrivals::default();
        for version in 5..10 + MAX_RECENT_ARRIVALS as u64 {
            arrivals.record_arrival(build_arrival(7, version, version));
        }

        arrivals.register_change(CHANGE, *START_TIME);

        assert_eq!(arrivals.get_observation(CHANGE), None);
        arrivals.forget_change(CHANGE);
        assert_eq!(arrivals.recent.len(), MAX_RECENT_ARRIVALS);
        assert!(arrivals.registered.is_empty());
    }

    #[test]
    fn a_record_from_before_the_assignment_of_its_partition_gives_no_time() {
        let mut arrivals = Arrivals::default();
        arrivals.register_change(CHANGE, *START_TIME);
        assert!(!arrivals.get_observation(CHANGE).unwrap().has_arrived);

        arrivals.record_arrival(Arrival {
            is_timely: false,
            ..build_arrival(7, 5, 1)
        });

        assert_eq!(arrivals.get_observation(CHANGE), None);
    }
}
