//! A TCP relay in front of the source, and a replicator that reads the source through it.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use cdcbench::engine::Address;
use cdcbench::input::BadInput;
use cdcbench::model::{Binding, Contract, DeliveryMode, Node};
use cdcbench::process::{Launch, Process, Supervisor, Usage};
use cdcbench::stages::pipeline_file::{Overlay, read_plan};
use cdcbench::stages::{
    BoundConfig, Metric, PipelineStage, StageConfig, StageContext, StageContract, State, Status, Tool, ToolDescription,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

pub const CAPTURE_DELAY: Duration = Duration::from_millis(20);
pub const APPLY_DELAY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub enum TestTool {
    Capture { listener: Arc<TcpListener> },
    Apply { relay_address: SocketAddr },
}

impl TestTool {
    fn get_name(&self) -> &'static str {
        match self {
            Self::Capture { .. } => "relay",
            Self::Apply { .. } => "loader",
        }
    }
}

impl Tool for TestTool {
    fn describe(&self) -> ToolDescription {
        ToolDescription::new(self.get_name())
    }

    fn create_config(&self, _context: StageContext) -> Result<Box<dyn StageConfig>, BadInput> {
        Ok(self.clone_box())
    }
}

fn build_loader_file(binding: &Binding, relay_address: SocketAddr) -> Value {
    let [(source_password, _), (doris_password, _)] = binding.passwords();
    json!({
        "source": {
            "type": "mysql",
            "hostname": relay_address.ip(),
            "port": relay_address.port(),
            "username": binding.source.account.user,
            "password": format!("${{{source_password}}}"),
            "tables": format!("{}.orders", binding.namespace.main_database()),
        },
        "sink": {
            "type": "doris",
            "fenodes": binding.doris.frontends[0].to_string(),
            "username": binding.doris.account.user,
            "password": format!("${{{doris_password}}}"),
            "table.create.properties.replication_num": 1,
            "sink.buffer-flush.interval": format!("{}ms", APPLY_DELAY.as_millis()),
        },
    })
}

impl StageConfig for TestTool {
    fn clone_box(&self) -> Box<dyn StageConfig> {
        Box::new(self.clone())
    }

    fn apply_overlay(&mut self, _overlay: &Overlay) -> Result<(), BadInput> {
        Ok(())
    }

    fn set_option(&mut self, key: &str, _value: &str) -> Result<(), BadInput> {
        Err(BadInput(format!("{} has no option `{key}`", self.get_name())))
    }

    fn finalize(&mut self) -> Result<(), BadInput> {
        Ok(())
    }

    fn list_settings(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    fn bind_endpoints(&self, binding: &Binding) -> Result<BoundConfig, BadInput> {
        let contract = match self {
            Self::Capture { .. } => StageContract::PassThrough {
                max_delay: Some(CAPTURE_DELAY),
                table_filter: None,
            },
            Self::Apply { relay_address } => StageContract::Mapping(Box::new(Contract {
                plan: read_plan(&build_loader_file(binding, *relay_address)).unwrap(),
                semantics: Default::default(),
                file_route_count: 0,
                delivery_mode: DeliveryMode::Stream {
                    max_delay: Some(APPLY_DELAY),
                },
                timer_period: Some(APPLY_DELAY),
                mirrors_schema: true,
            })),
        };
        Ok(BoundConfig {
            contract,
            file_name: "config",
            text: String::new(),
            overrides: Vec::new(),
            notes: Vec::new(),
            target_statements: Vec::new(),
        })
    }

    fn create_stage(
        &mut self,
        supervisor: &Arc<Supervisor>,
        binding: &Binding,
    ) -> Result<(Arc<dyn PipelineStage>, BoundConfig)> {
        let worker = match self {
            Self::Capture { listener } => Worker::Relay {
                listener: listener.clone(),
                source: binding.source.address.clone(),
                task: Mutex::default(),
            },
            Self::Apply { relay_address } => {
                let directory = supervisor.scratch("loader")?;
                std::fs::write(
                    directory.join("loader.yaml"),
                    build_loader_file(binding, *relay_address).to_string(),
                )?;
                let mut launch = Launch::new("loader", supervisor.binary())
                    .args(["replicate", "loader.yaml"])
                    .dir(directory);
                for (variable, password) in binding.passwords() {
                    launch = launch.env(variable, password);
                }
                Worker::Loader(Box::new(supervisor.prepare(launch)))
            }
        };
        let stage = TestStage {
            tool_name: self.get_name(),
            worker,
            kill_count: AtomicU32::new(0),
        };
        Ok((Arc::new(stage), self.bind_endpoints(binding)?))
    }

    fn redeploy(&self) -> Result<()> {
        anyhow::bail!("these tests do not redeploy")
    }
}

struct TestStage {
    tool_name: &'static str,
    worker: Worker,
    kill_count: AtomicU32,
}

enum Worker {
    Relay {
        listener: Arc<TcpListener>,
        source: Address,
        task: Mutex<Option<AbortOnDropHandle<()>>>,
    },
    Loader(Box<Process>),
}

async fn relay_connections(listener: TcpListener, source: Address) {
    listener.set_nonblocking(true).unwrap();
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    let mut connections = JoinSet::new();
    loop {
        let (mut client, _) = listener.accept().await.unwrap();
        let mut server = TcpStream::connect(source.to_string()).await.unwrap();
        connections.spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
    }
}

#[async_trait]
impl Node for TestStage {
    async fn start(&self) -> Result<()> {
        match &self.worker {
            Worker::Relay { listener, source, task } => {
                let relay = relay_connections(listener.try_clone()?, source.clone());
                task.lock()
                    .get_or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(relay)));
                Ok(())
            }
            Worker::Loader(process) => process.start(),
        }
    }

    async fn stop(&self) -> Result<()> {
        self.kill().await
    }

    async fn kill(&self) -> Result<()> {
        self.kill_count.fetch_add(1, Ordering::Relaxed);
        match &self.worker {
            Worker::Relay { task, .. } => *task.lock() = None,
            Worker::Loader(process) => process.kill().await,
        }
        Ok(())
    }

    async fn pause(&self) -> Result<()> {
        anyhow::bail!("these tests do not pause")
    }

    async fn resume(&self) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl PipelineStage for TestStage {
    async fn await_ready(&self) -> Result<()> {
        Ok(())
    }

    async fn fetch_status(&self) -> Status {
        let is_running = match &self.worker {
            Worker::Relay { task, .. } => task.lock().is_some(),
            Worker::Loader(process) => process.is_running(),
        };
        Status {
            state: if is_running { State::Running } else { State::Down },
            root_causes: Vec::new(),
        }
    }

    async fn fetch_metrics(&self) -> Vec<Metric> {
        vec![Metric::count("kills", self.kill_count.load(Ordering::Relaxed).into())]
    }

    fn measure_usage(&self) -> Option<Usage> {
        None
    }

    /// The result records it, which shows that each fault reached only its own stage.
    fn get_version(&self) -> String {
        format!("{}, {} kills", self.tool_name, self.kill_count.load(Ordering::Relaxed))
    }
}
