//! The state of one link, which all its connections share: what impairs it and what has crossed it.

use std::collections::VecDeque;
use std::io;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::{broadcast, oneshot, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::io::ReaderStream;

use super::CHUNK_BYTES;

/// Unused bandwidth that a capped link may make up for. It absorbs late timers and the gaps between loads.
const BURST: Duration = Duration::from_millis(50);
/// A capped link sends this many slices a second, so that it flows evenly and heals promptly.
const SLICES_PER_SECOND: u64 = 50;
/// What one delayed connection keeps in flight before it pushes back on the sender.
const IN_FLIGHT_BYTES: usize = 32 << 20;

/// A lasting condition of a link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Impairment {
    /// The payload arrives this much later.
    Delay(Duration),
    /// Payload bytes a second, over all connections together.
    Bandwidth(NonZeroU64),
    /// Nothing passes in either direction. As with TCP, what was sent arrives once the link heals.
    BlackHole,
}

/// How open connections are ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DisconnectMode {
    /// Both ends get a reset.
    Reset,
    /// The server's end is closed, while the pipeline's stays open and silent.
    Strand,
}

struct Cut {
    after_bytes: u64,
    made: oneshot::Sender<()>,
}

pub struct Link {
    impairments: watch::Sender<Vec<Impairment>>,
    /// When the bytes sent so far will have been paid for under the bandwidth cap.
    paid_until: Mutex<Instant>,
    cuts: Mutex<Vec<Cut>>,
    /// Every open connection is a subscriber.
    disconnects: broadcast::Sender<DisconnectMode>,
    payload_bytes: AtomicU64,
    blocked_writes: AtomicU64,
}

impl Default for Link {
    fn default() -> Self {
        Self {
            impairments: watch::Sender::default(),
            paid_until: Mutex::new(Instant::now()),
            cuts: Mutex::default(),
            disconnects: broadcast::Sender::new(8),
            payload_bytes: AtomicU64::new(0),
            blocked_writes: AtomicU64::new(0),
        }
    }
}

impl Link {
    /// Impairs the link until the guard is dropped. Delays add up, and the lowest cap holds.
    pub fn impair(&self, impairment: Impairment) -> ActiveImpairment<'_> {
        let before = self.exposure(impairment);
        self.impairments.send_modify(|all| all.push(impairment));
        ActiveImpairment {
            link: self,
            impairment,
            before,
        }
    }

    /// Ends every open connection and says how many there were.
    pub fn disconnect(&self, mode: DisconnectMode) -> usize {
        self.disconnects.send(mode).unwrap_or(0)
    }

    /// Resets the connection that carries the byte after the next `after_bytes` of payload.
    /// Dropping the receiver calls the cut off.
    pub fn cut(&self, after_bytes: u64) -> oneshot::Receiver<()> {
        let (made, receiver) = oneshot::channel();
        self.cuts.lock().push(Cut { after_bytes, made });
        receiver
    }

    pub(super) fn join(&self) -> broadcast::Receiver<DisconnectMode> {
        self.disconnects.subscribe()
    }

    /// Returns once no black hole is in the way.
    pub(super) async fn passable(&self) {
        let clear = |all: &Vec<Impairment>| !all.contains(&Impairment::BlackHole);
        if !clear(&self.impairments.borrow()) {
            self.blocked_writes.fetch_add(1, Ordering::Relaxed);
            let _ = self.impairments.subscribe().wait_for(clear).await;
        }
    }

    /// Sends bytes that are not payload: HTTP heads and replies, and what the pipeline says to the source.
    pub(super) async fn send_control(&self, bytes: &[u8], to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        self.passable().await;
        to.write_all(bytes).await
    }

    /// Sends payload under the bandwidth cap. An error means that the connection must be reset.
    pub(super) async fn send_payload(&self, mut bytes: &[u8], to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        while !bytes.is_empty() {
            let (slice, rest) = bytes.split_at(self.pace(bytes.len()).await);
            let cut = self.cut_within(slice.len());
            let slice = cut.map_or(slice, |length| &slice[..length]);
            self.send_control(slice, to).await?;
            self.payload_bytes.fetch_add(slice.len() as u64, Ordering::Relaxed);
            if cut.is_some() {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
            bytes = rest;
        }
        Ok(())
    }

    /// Copies control bytes until `from` ends.
    pub(super) async fn relay_control(
        &self,
        from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let mut chunks = ReaderStream::new(from);
        while let Some(chunk) = chunks.try_next().await? {
            self.send_control(&chunk, &mut to).await?;
        }
        self.passable().await;
        to.shutdown().await
    }

    /// Copies payload until `from` ends.
    pub(super) async fn relay_payload(
        &self,
        from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let mut chunks = DelayLine::new(self, ReaderStream::with_capacity(from, CHUNK_BYTES));
        while let Some(chunk) = chunks.next().await? {
            self.send_payload(&chunk, &mut to).await?;
        }
        self.passable().await;
        to.shutdown().await
    }

    /// Waits until some of `wanted` bytes may go, and returns how many.
    async fn pace(&self, wanted: usize) -> usize {
        let Some(per_second) = self.cap() else { return wanted };
        let slice = (per_second.get() / SLICES_PER_SECOND).clamp(1, wanted as u64);
        let due = {
            let mut paid_until = self.paid_until.lock();
            let cost = Duration::from_secs_f64(slice as f64 / per_second.get() as f64);
            *paid_until = (*paid_until).max(Instant::now() - BURST) + cost;
            *paid_until
        };
        if due > Instant::now() {
            sleep_until(due).await;
        }
        slice as usize
    }

    /// Counts `length` bytes against every pending cut, and returns where the first one falls.
    fn cut_within(&self, length: usize) -> Option<usize> {
        let mut cuts = self.cuts.lock();
        cuts.retain(|cut| !cut.made.is_closed());
        let Some(due) = cuts.iter().position(|cut| cut.after_bytes < length as u64) else {
            cuts.iter_mut().for_each(|cut| cut.after_bytes -= length as u64);
            return None;
        };
        let cut = cuts.remove(due);
        cut.made.send(()).ok().map(|()| cut.after_bytes as usize)
    }

    fn cap(&self) -> Option<NonZeroU64> {
        let cap = |each: &Impairment| {
            if let Impairment::Bandwidth(cap) = each {
                Some(*cap)
            } else {
                None
            }
        };
        self.impairments.borrow().iter().filter_map(cap).min()
    }

    fn delay(&self) -> Duration {
        let delay = |each: &Impairment| {
            if let Impairment::Delay(delay) = each {
                Some(*delay)
            } else {
                None
            }
        };
        self.impairments.borrow().iter().filter_map(delay).sum()
    }

    /// A running count of the traffic that this kind of impairment acts on.
    fn exposure(&self, impairment: Impairment) -> u64 {
        match impairment {
            Impairment::Delay(_) | Impairment::Bandwidth(_) => self.payload_bytes.load(Ordering::Relaxed),
            Impairment::BlackHole => self.blocked_writes.load(Ordering::Relaxed),
        }
    }
}

/// An impairment in force.
pub struct ActiveImpairment<'a> {
    link: &'a Link,
    impairment: Impairment,
    before: u64,
}

impl ActiveImpairment<'_> {
    /// Whether any traffic has met the impairment.
    pub fn has_affected_traffic(&self) -> bool {
        self.link.exposure(self.impairment) > self.before
    }
}

impl Drop for ActiveImpairment<'_> {
    fn drop(&mut self) {
        self.link.impairments.send_modify(|all| {
            if let Some(index) = all.iter().position(|each| *each == self.impairment) {
                all.remove(index);
            }
        });
    }
}

/// Yields each chunk of a stream after the link's delay. It reads on meanwhile, so delay costs no throughput.
pub(super) struct DelayLine<'a, S> {
    link: &'a Link,
    chunks: S,
    ended: Option<io::Result<()>>,
    in_flight: VecDeque<(Instant, Bytes)>,
    in_flight_bytes: usize,
}

impl<'a, S: Stream<Item = io::Result<Bytes>> + Unpin> DelayLine<'a, S> {
    pub fn new(link: &'a Link, chunks: S) -> Self {
        Self {
            link,
            chunks,
            ended: None,
            in_flight: VecDeque::new(),
            in_flight_bytes: 0,
        }
    }

    pub async fn next(&mut self) -> io::Result<Option<Bytes>> {
        loop {
            if let Some((_, chunk)) = self.in_flight.pop_front_if(|(due, _)| *due <= Instant::now()) {
                self.in_flight_bytes -= chunk.len();
                return Ok(Some(chunk));
            }
            let due = self.in_flight.front().map(|(due, _)| *due);
            if due.is_none()
                && let Some(end) = self.ended.take()
            {
                return end.map(|()| None);
            }
            let has_room = self.ended.is_none() && self.in_flight_bytes < IN_FLIGHT_BYTES;
            tokio::select! {
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
                read = self.chunks.next(), if has_room => self.admit(read),
            }
        }
    }

    fn admit(&mut self, read: Option<io::Result<Bytes>>) {
        match read {
            Some(Ok(chunk)) => {
                self.in_flight_bytes += chunk.len();
                self.in_flight.push_back((Instant::now() + self.link.delay(), chunk));
            }
            Some(Err(error)) => self.ended = Some(Err(error)),
            None => self.ended = Some(Ok(())),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, stream};

    use super::*;

    #[tokio::test]
    async fn a_cap_is_shared_by_all_connections() {
        let link = Link::default();
        let _capped = link.impair(Impairment::Bandwidth(NonZeroU64::new(100_000).unwrap()));
        let started = Instant::now();
        let send = || async { link.send_payload(&[0; 15_000], &mut tokio::io::sink()).await.unwrap() };

        tokio::join!(send(), send());

        assert!(started.elapsed() >= Duration::from_millis(300) - BURST);
    }

    #[tokio::test]
    async fn a_cut_delivers_exactly_the_stated_bytes() {
        let link = Link::default();
        let mut made = link.cut(7);
        let mut received = Vec::new();

        link.send_payload(b"0123", &mut received).await.unwrap();
        assert!(made.try_recv().is_err());
        link.send_payload(b"456789", &mut received).await.unwrap_err();

        assert_eq!(received, b"0123456");
        assert_eq!(made.try_recv(), Ok(()));
    }

    #[tokio::test]
    async fn a_cut_that_was_called_off_is_not_made() {
        let link = Link::default();
        drop(link.cut(1));

        assert!(link.send_payload(b"0123", &mut Vec::new()).await.is_ok());
    }

    #[tokio::test]
    async fn a_black_hole_holds_bytes_until_it_heals_and_reports_affected_traffic() {
        let link = Link::default();
        let hole = link.impair(Impairment::BlackHole);
        assert!(!hole.has_affected_traffic());
        let mut received = Vec::new();
        let mut sending = Box::pin(link.send_control(b"ping", &mut received));

        assert!((&mut sending).now_or_never().is_none());
        assert!(hole.has_affected_traffic());
        drop(hole);

        sending.await.unwrap();
        assert_eq!(received, b"ping");
    }

    #[tokio::test]
    async fn delayed_chunks_travel_together_and_arrive_in_order_before_an_error() {
        let link = Link::default();
        let _delayed = link.impair(Impairment::Delay(Duration::from_millis(50)));
        let chunks = [
            Ok(Bytes::from("a")),
            Ok(Bytes::from("b")),
            Err(io::ErrorKind::ConnectionReset.into()),
        ];
        let mut line = DelayLine::new(&link, stream::iter(chunks));
        let started = Instant::now();

        assert_eq!(line.next().await.unwrap().unwrap(), "a");
        assert!(started.elapsed() >= Duration::from_millis(50));
        assert_eq!(line.in_flight.len(), 1);
        assert_eq!(line.next().await.unwrap().unwrap(), "b");
        assert!(line.next().await.is_err());
    }
}
