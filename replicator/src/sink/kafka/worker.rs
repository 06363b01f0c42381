//! The thread that owns the producer and writes the index. Writes that wait together share one transaction.
//!
//! A *connection* is the life of one producer. It fences every earlier one, and a topic is written only once the index
//! has caught up with it on that connection. Any failure ends the connection.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::catch_up::CatchUp;
use super::index::Index;
use super::producer::{OversizedMessage, SizeRejection, TransactionalProducer};
use super::settings::Settings;
use super::topics::TopicClient;
use super::transaction::{Transaction, Write, WriteError};
use crate::model::{Error, Result};

/// Counts the connections.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ConnectionNumber(u64);

#[derive(Debug)]
pub enum WriteFailure {
    /// Nothing was committed.
    StreamLost,
    /// Nothing was committed.
    Oversized(OversizedMessage),
    /// The write may have been committed.
    Other(Error),
}

pub type WriteResult = Result<(), WriteFailure>;

enum Request {
    Open(OpenRequest),
    Write(WriteRequest),
}

struct OpenRequest {
    topic: String,
    reply: oneshot::Sender<Result<ConnectionNumber>>,
}

struct WriteRequest {
    connection: ConnectionNumber,
    write: Write,
    reply: oneshot::Sender<WriteResult>,
}

#[derive(Default)]
struct OpenTopics {
    connection: ConnectionNumber,
    names: BTreeSet<String>,
}

/// The thread ends when this is dropped.
pub struct WorkerHandle {
    requests: mpsc::Sender<Request>,
    open_topics: Arc<Mutex<OpenTopics>>,
}

impl WorkerHandle {
    pub fn spawn(settings: Arc<Settings>, index: Index) -> Self {
        let (requests, receiver) = mpsc::channel();
        let open_topics = Arc::<Mutex<OpenTopics>>::default();
        let worker = Worker {
            settings,
            index,
            open_topics: open_topics.clone(),
            producer: None,
            max_batch_bytes: usize::MAX,
        };
        std::thread::spawn(move || worker.run(&receiver));
        Self { requests, open_topics }
    }

    /// The connection on which `topic` is open, if there is one.
    pub fn find_connection(&self, topic: &str) -> Option<ConnectionNumber> {
        let open_topics = self.open_topics.lock();
        open_topics.names.contains(topic).then_some(open_topics.connection)
    }

    /// Returns once every earlier write has its outcome, and the index holds all that `topic` does.
    pub async fn open_topic(&self, topic: &str) -> Result<ConnectionNumber> {
        let topic = topic.to_owned();
        self.call(|reply| Request::Open(OpenRequest { topic, reply })).await
    }

    /// Fails if `connection` has ended, so that a permission that was checked during it still holds.
    pub async fn write(&self, connection: ConnectionNumber, write: Write) -> WriteResult {
        self.call(|reply| {
            Request::Write(WriteRequest {
                connection,
                write,
                reply,
            })
        })
        .await
    }

    async fn call<T>(&self, build_request: impl FnOnce(oneshot::Sender<T>) -> Request) -> T {
        let (reply, receiver) = oneshot::channel();
        _ = self.requests.send(build_request(reply));
        receiver.await.expect("the Kafka sink's thread does not panic")
    }
}

struct Worker {
    settings: Arc<Settings>,
    index: Index,
    open_topics: Arc<Mutex<OpenTopics>>,
    producer: Option<TransactionalProducer>,
    /// It shrinks while a topic rejects batches for their size.
    max_batch_bytes: usize,
}

impl Worker {
    fn run(mut self, requests: &mpsc::Receiver<Request>) {
        while let Ok(first) = requests.recv() {
            let mut opens = Vec::new();
            let mut writes = Vec::new();
            for request in [first].into_iter().chain(requests.try_iter()) {
                match request {
                    Request::Open(open) => opens.push(open),
                    Request::Write(write) if write.reply.is_closed() => {}
                    Request::Write(write) => writes.push(write),
                }
            }
            self.serve_writes(writes);
            self.serve_opens(opens);
        }
    }

    fn serve_opens(&mut self, requests: Vec<OpenRequest>) {
        let mut topics = BTreeSet::from_iter(requests.iter().map(|request| request.topic.clone()));
        topics.retain(|topic| !self.open_topics.lock().names.contains(topic));
        let result = if topics.is_empty() { Ok(()) } else { self.open(topics) };
        let result = result.map(|()| self.open_topics.lock().connection);
        for request in requests {
            _ = request.reply.send(result.clone());
        }
    }

    fn open(&mut self, topics: BTreeSet<String>) -> Result<()> {
        let settings = &self.settings;
        if self.producer.is_none() {
            let producer =
                TransactionalProducer::connect(settings.get_sink(), &settings.transactional_id, self.max_batch_bytes)?;
            self.producer = Some(producer);
        }
        let client = TopicClient::new(settings.get_sink(), &settings.transactional_id)?;
        let retained_offsets = client.open_topics(&topics)?;
        let cluster_id = client.fetch_cluster_id();
        for (topic, retained) in retained_offsets {
            let catch_up = CatchUp {
                index: &self.index,
                history: &client,
                cluster_id: cluster_id.as_deref(),
                is_own_stream: &|id, schema| settings.is_own_stream(id, schema),
            };
            catch_up.run(&topic, &retained)?;
            self.open_topics.lock().names.insert(topic);
        }
        client.close();
        Ok(())
    }

    fn serve_writes(&mut self, mut requests: Vec<WriteRequest>) {
        let connection = self.open_topics.lock().connection;
        for request in requests.extract_if(.., |request| request.connection != connection) {
            let failure = WriteFailure::Other(Error::retry("Kafka: the producer was replaced"));
            _ = request.reply.send(Err(failure));
        }
        if requests.is_empty() {
            return;
        }
        let mut producer = self.producer.take().expect("a connection has a producer");
        let results = match self.commit_writes(&mut producer, &requests) {
            Ok(()) => {
                self.producer = Some(producer);
                requests.iter().map(|_| Ok(())).collect()
            }
            Err(error) => {
                *self.open_topics.lock() = OpenTopics {
                    connection: ConnectionNumber(connection.0 + 1),
                    names: BTreeSet::new(),
                };
                self.assign_failures(producer, &error, requests.len())
            }
        };
        for (request, result) in requests.into_iter().zip(results) {
            _ = request.reply.send(result);
        }
    }

    /// Aborts the transaction, and gives each of its writes a failure. Those that did not cause it are tried again.
    fn assign_failures(
        &mut self,
        producer: TransactionalProducer,
        error: &WriteError,
        write_count: usize,
    ) -> Vec<WriteResult> {
        let last_write_index = producer.write_index;
        let rejection = producer.abort();
        if let Some(SizeRejection::Batch { max_batch_bytes }) = rejection {
            self.max_batch_bytes = max_batch_bytes;
        }
        let build_retry = |cause| WriteFailure::Other(Error::retry(cause));
        let choose_failure = |write_index| match (error, rejection) {
            (WriteError::StreamLost, _) if write_index == last_write_index => WriteFailure::StreamLost,
            (_, Some(SizeRejection::Message(message))) if write_index == message.write_index => {
                WriteFailure::Oversized(message)
            }
            (_, Some(SizeRejection::Batch { .. })) => {
                build_retry("Kafka: a batch of messages is too large for its topic")
            }
            (WriteError::Other(error), None) => WriteFailure::Other(error.clone()),
            _ => build_retry("Kafka: another table's message aborted the transaction"),
        };
        (0..write_count).map(choose_failure).map(Err).collect()
    }

    fn commit_writes(&self, producer: &mut TransactionalProducer, requests: &[WriteRequest]) -> Result<(), WriteError> {
        let mut transaction = Transaction::new(self.settings.get_sink(), &self.index);
        producer.begin()?;
        for (write_index, request) in requests.iter().enumerate() {
            producer.write_index = write_index;
            transaction.add(&request.write, producer)?;
        }
        let next_offsets = producer.flush()?;
        for (topic, offsets) in &next_offsets {
            self.check_offsets_rise(topic, offsets)?;
        }
        producer.commit()?;
        Ok(transaction.finish(next_offsets)?)
    }

    /// A topic that was deleted and created again takes messages as if nothing had happened.
    fn check_offsets_rise(&self, topic: &str, next_offsets: &[i64]) -> Result<()> {
        let saved_offsets = self.index.get_topic(topic)?.next_offsets;
        let has_gone_back = |(offset, saved_offset): (&i64, &i64)| *offset != 0 && offset <= saved_offset;
        if next_offsets.iter().zip(&saved_offsets).any(has_gone_back) {
            self.index.replace_streams(topic)?;
            return Err(Error::retry(format_args!(
                "Kafka: the offsets of topic {topic} have gone back"
            )));
        }
        Ok(())
    }
}
