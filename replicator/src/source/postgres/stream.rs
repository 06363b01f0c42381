//! The replication connection: reading it, and telling the server how far we are.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::BufMut;
use postgres_protocol::escape::escape_identifier;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Notify, watch};

use super::decoder::{Decoder, MILLIS_1970_TO_2000};
use super::encoding::{CONVERSION_FAILURE, DISABLE_CONVERSION};
use super::pgoutput::{Packet, ServerTime};
use super::point::Lsn;
use super::watcher::Watcher;
use super::wire::{Connection, Failure, Frames, Outcome, Writer};
use super::{Context, slot};
use crate::model::{Error, Origin, Position, Result, Span};
use crate::source::{ChangeWriter, Log};

/// The server sends each row by itself, which can cost it more than decoding does. Under a backlog, a pause long
/// enough to close the TCP window makes its kernel join the rows into large segments. A short pause does harm.
const PACE: Duration = Duration::from_millis(20);
const PACE_BELOW_BYTES: usize = 32 << 10;
/// A transaction that is sent this long after its commit is part of a backlog.
const BACKLOG_MICROS: ServerTime = 50_000;
const LONGEST_REPORT_GAP: Duration = Duration::from_secs(1);
const SHORTEST_REPORT_GAP: Duration = Duration::from_millis(50);
const QUIET: Duration = Duration::from_millis(250);

pub struct Stream {
    pub context: Arc<Context>,
    pub connection: Connection,
    pub watcher: Watcher,
    pub decoder: Decoder,
}

#[async_trait]
impl Log for Stream {
    async fn stream(self: Box<Self>, feed: &mut ChangeWriter) -> Result<!> {
        let Self {
            context,
            mut connection,
            mut watcher,
            mut decoder,
        } = *self;
        let unconvertible_until = watcher.owned.claims.unconvertible_until;
        let is_unconverted = decoder.position < unconvertible_until;
        if is_unconverted {
            connection.query(DISABLE_CONVERSION).await?;
            decoder.tracker.is_unconverted = true;
        }
        let publication = escape_identifier(&context.settings.publication).replace('\'', "''");
        let command = format!(
            "START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names '{publication}')",
            escape_identifier(&context.settings.slot),
            decoder.position
        );
        let (frames, writer) = connection.start_copy_both(&command).await?;
        let (acknowledged, generation) = (feed.acknowledged(), decoder.tracker.state.generation);
        // After a lost slot, this is what moves the position over to the new one.
        if !feed
            .position()
            .contains(decoder.tracker.state.through(decoder.position))
        {
            decoder.commit(decoder.position, 0, feed)?;
        }
        // Doris may hold more from an earlier slot than was saved, and none of it will come again.
        for earlier in (0..generation).map(|earlier| Span::through(earlier, u64::MAX)) {
            if !feed.position().contains(earlier) {
                feed.commit(earlier, 0)?;
            }
        }
        let progress = Progress {
            received: AtomicU64::new(decoder.position.0),
            reply_wanted: Notify::new(),
        };
        let reader = Reader {
            context: &context,
            frames,
            decoder,
            progress: &progress,
            last_data: Instant::now(),
            is_behind: false,
        };
        let gap = context.connector.server.heartbeat.min(LONGEST_REPORT_GAP);
        // The reader comes last because under a backlog it uses up the task's whole budget.
        let failure = tokio::select! {
            biased;
            Err(failure) = progress.report(&context, writer, acknowledged.clone(), generation, gap) => failure,
            () = wait_until_acknowledged(acknowledged, generation, unconvertible_until), if is_unconverted => {
                return Err(Error::retry("the stream has passed the text that could not be converted to UTF-8"));
            }
            Err(error) = watcher.run() => return Err(error),
            ended = reader.run(feed) => ended?,
        };
        if !failure.is(CONVERSION_FAILURE) {
            return Err(failure.into());
        }
        let [end] = context
            .connection()
            .await?
            .row("SELECT pg_current_wal_flush_lsn()")
            .await?;
        watcher.owned.claims.unconvertible_until = end.parse()?;
        watcher.owned.save().await?;
        Err(Error::retry(format!(
            "{failure}; rows with text that is not ASCII will be read from their tables"
        )))
    }
}

async fn wait_until_acknowledged(mut acknowledged: watch::Receiver<Position>, generation: Origin, lsn: Lsn) {
    let is_closed = acknowledged
        .wait_for(|position| position.last(generation) >= Some(lsn.0))
        .await
        .is_err();
    if is_closed {
        std::future::pending().await
    }
}

struct Reader<'a> {
    context: &'a Context,
    frames: Frames,
    decoder: Decoder,
    progress: &'a Progress,
    last_data: Instant,
    is_behind: bool,
}

impl Reader<'_> {
    /// Returns the error with which the server ended the stream.
    async fn run(mut self, feed: &mut ChangeWriter) -> Result<Failure> {
        let mut arrived = 0;
        loop {
            if let ControlFlow::Break(failure) = self.decode_buffered(feed).await? {
                return Ok(failure);
            }
            self.progress.received.store(self.decoder.position.0, Ordering::Relaxed);
            if self.is_behind && arrived < PACE_BELOW_BYTES {
                feed.flush().await?;
                tokio::time::sleep(PACE).await;
            }
            arrived = self.receive(feed).await?;
        }
    }

    async fn decode_buffered(&mut self, feed: &mut ChangeWriter) -> Result<ControlFlow<Failure>> {
        let (mut had_data, mut had_keepalive) = (false, false);
        while let Some((tag, body)) = self.frames.buffered()? {
            match tag {
                b'd' => match Packet::parse(body)? {
                    Packet::Data { sent_at, message } => {
                        self.decoder.decode(message, feed).await?;
                        self.is_behind = sent_at.saturating_sub(self.decoder.committed_at) > BACKLOG_MICROS;
                        had_data = true;
                    }
                    Packet::Keepalive { sent, wants_reply } => {
                        if wants_reply {
                            self.progress.reply_wanted.notify_one();
                        }
                        if self.decoder.is_between_transactions() && sent > self.decoder.position {
                            self.decoder.commit(sent, 0, feed)?;
                        }
                        (self.is_behind, had_keepalive) = (false, true);
                    }
                },
                b'E' => return Ok(ControlFlow::Break(Failure::from_server(body))),
                b'c' | b'C' => return Err(Failure::Link(io::Error::other("the server ended the stream")).into()),
                _ => {}
            }
            feed.pump().await?;
        }
        if had_data {
            self.last_data = Instant::now();
        } else if had_keepalive && self.decoder.is_between_transactions() && self.last_data.elapsed() > QUIET {
            self.last_data = Instant::now();
            feed.heartbeat();
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Waits for more of the stream, and meanwhile passes on what the catalog shows.
    async fn receive(&mut self, feed: &mut ChangeWriter) -> Result<usize> {
        let patience = self.context.longest_silence();
        let mut deadline = tokio::time::Instant::now() + patience;
        loop {
            if self.decoder.is_between_transactions() {
                self.decoder.tracker.refresh()?;
                self.decoder.catch_up(feed)?;
            }
            feed.flush().await?;
            tokio::select! {
                biased;
                arrived = self.frames.fill() => return Ok(arrived?),
                () = self.decoder.tracker.catalogs.changed() => {}
                () = tokio::time::sleep_until(deadline) => match self.explain_silence(patience).await? {
                    Some(arrived) => return Ok(arrived),
                    None => deadline = tokio::time::Instant::now() + patience,
                },
            }
        }
    }

    /// Decoding a huge transaction keeps the server silent too, and a new start would only repeat it. Fails unless
    /// that is the cause, or something has arrived after all.
    async fn explain_silence(&mut self, patience: Duration) -> Outcome<Option<usize>> {
        if let Ok(Ok(true)) = tokio::time::timeout(patience, slot::sender_is_busy(self.context)).await {
            return Ok(None);
        }
        tokio::time::timeout(QUIET, self.frames.fill())
            .await
            .map_err(|_| Failure::silence(patience))?
            .map(Some)
    }
}

struct Progress {
    received: AtomicU64,
    reply_wanted: Notify,
}

impl Progress {
    /// Runs beside the reader, so the server hears from us however long Doris holds the reader up.
    async fn report(
        &self,
        context: &Context,
        mut writer: Writer,
        mut acknowledged: watch::Receiver<Position>,
        generation: Origin,
        gap: Duration,
    ) -> Outcome<!> {
        let mut asked_at = Instant::now();
        // The server ignores a position of zero, so the slot stays where it is until the first acknowledgement.
        let mut durable = Lsn::default();
        loop {
            let wants_reply = asked_at.elapsed() >= gap;
            if wants_reply {
                asked_at = Instant::now();
            }
            writer
                .write_all(&status(
                    Lsn(self.received.load(Ordering::Relaxed)),
                    durable,
                    wants_reply,
                ))
                .await?;
            writer.flush().await?;
            tokio::time::sleep(SHORTEST_REPORT_GAP).await;
            tokio::select! {
                biased;
                Ok(()) = acknowledged.changed() => {
                    durable = Lsn(acknowledged.borrow_and_update().last(generation).unwrap_or(0));
                    context.mark_accepted();
                }
                () = self.reply_wanted.notified() => {}
                () = tokio::time::sleep(gap.saturating_sub(asked_at.elapsed())) => {}
            }
        }
    }
}

/// A standby status update. The server may discard its log up to `durable`.
fn status(received: Lsn, durable: Lsn, wants_reply: bool) -> Vec<u8> {
    const LEN: u32 = 4 + 1 + 4 * 8 + 1;
    let mut out = vec![b'd'];
    out.put_u32(LEN);
    out.put_u8(b'r');
    [received, durable, durable].iter().for_each(|lsn| out.put_u64(lsn.0));
    out.put_i64(jiff::Timestamp::now().as_microsecond() - MILLIS_1970_TO_2000 * 1000);
    out.put_u8(wants_reply.into());
    out
}
