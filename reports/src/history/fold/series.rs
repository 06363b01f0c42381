//! Time series whose size does not depend on the length of the run.

use std::rc::Rc;
use std::time::Duration;

/// Downsampling leaves at most this many points of each bucket: the first, the last and the highest.
const POINTS_PER_BUCKET: usize = 3;

pub(super) trait TimePoint: Clone {
    fn get_time(&self) -> Duration;
}

/// Keeps every point up to its capacity, and then a few of each time bucket. Points are never averaged, so a running
/// total stays exact at the edges of a bucket, and a spike is never lost.
pub(super) struct BoundedSeries<T> {
    points: Vec<T>,
    capacity: usize,
    /// The length at which it is next downsampled. Many `boundaries` can raise it above `capacity`.
    max_length: usize,
    /// Sorted times that no bucket spans.
    boundaries: Rc<[Duration]>,
    get_height: fn(&T) -> f64,
    is_downsampled: bool,
}

impl<T: TimePoint> BoundedSeries<T> {
    pub fn new(capacity: usize, boundaries: Rc<[Duration]>, get_height: fn(&T) -> f64) -> Self {
        Self {
            points: Vec::new(),
            capacity,
            max_length: capacity,
            boundaries,
            get_height,
            is_downsampled: false,
        }
    }

    pub fn push(&mut self, point: T) {
        if self.points.len() >= self.max_length {
            self.downsample();
            self.max_length = self.capacity.max(2 * self.points.len());
        }
        self.points.push(point);
    }

    pub fn is_downsampled(&self) -> bool {
        self.is_downsampled
    }

    /// In order of time.
    pub fn into_points(mut self) -> Vec<T> {
        if self.is_downsampled {
            // The newest points must not be denser than the others.
            self.downsample();
        } else {
            self.points.sort_by_key(T::get_time);
        }
        self.points
    }

    fn downsample(&mut self) {
        self.is_downsampled = true;
        self.points.sort_by_key(T::get_time);
        let end = self.points.last().map(T::get_time).unwrap_or_default();
        let bucket_count = self.capacity / 2 / POINTS_PER_BUCKET;
        // With a power of two, each bucket is a union of the buckets of an earlier pass.
        let bucket_nanoseconds = (end.as_nanos() / bucket_count as u128).next_power_of_two();
        let find_bucket = |point: &T| {
            let time = point.get_time();
            let interval_index = self.boundaries.partition_point(|boundary| *boundary <= time);
            (time.as_nanos() / bucket_nanoseconds, interval_index)
        };
        let mut kept_points = Vec::new();
        for bucket in self
            .points
            .chunk_by(|left, right| find_bucket(left) == find_bucket(right))
        {
            let get_height = |index: &usize| (self.get_height)(&bucket[*index]);
            let highest_index = (0..bucket.len()).max_by(|left, right| get_height(left).total_cmp(&get_height(right)));
            let mut indexes = vec![0, highest_index.unwrap_or_default(), bucket.len() - 1];
            indexes.dedup();
            kept_points.extend(indexes.into_iter().map(|index| bucket[index].clone()));
        }
        self.points.clear();
        self.points.append(&mut kept_points);
    }
}

impl TimePoint for (Duration, f64) {
    fn get_time(&self) -> Duration {
        self.0
    }
}
