//! One pass of exports and loads.

use anyhow::Result;
use async_trait::async_trait;
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::export::Export;
use super::file_syntax::FileSyntax;
use super::load::{BoundFileGroup, BoundLoad, LoadJob, format_directory, list_storage_properties};
use crate::engine::{Engine, Session};
use crate::env::s3::S3Client;
use crate::input::BadInput;
use crate::model::{Binding, S3Bucket};
use crate::stages::doris_sql::{SqlProperties, format_script, mask_secrets};
use crate::stages::pass_script::{BoundScript, BoundStep, execute_statement};
use crate::stages::schedule::{PassRunner, Schedule, TableCopy, TableRefresher, connect_to_doris, connect_to_source};

#[derive(Default)]
pub(super) struct BrokerLoadRunner {
    /// The job whose end no pass has seen. It runs on in Doris after its pass was killed.
    unfinished_job: Mutex<Option<LoadJob>>,
}

pub(super) struct BrokerLoadPass {
    binding: Binding,
    bucket: S3Bucket,
    script: BoundScript<BoundLoad>,
    /// `None` for a user's file.
    default_pass: Option<DefaultPass>,
}

pub(super) struct DefaultPass {
    pub refresher: TableRefresher,
    /// Of each job.
    pub properties: SqlProperties,
}

#[async_trait]
impl PassRunner for BrokerLoadRunner {
    type Deployment = BrokerLoadPass;

    async fn run_pass(&self, pass: &BrokerLoadPass, schedule: &Schedule) -> Result<()> {
        let mut session = connect_to_doris(&pass.binding.doris).await?;
        let unfinished_job = self.unfinished_job.lock().clone();
        if let Some(job) = unfinished_job {
            job.cancel(&mut session).await?;
        }
        for assignment in pass.script.format_assignments() {
            execute_statement(&mut session, &assignment).await?;
        }
        if let Some(default_pass) = &pass.default_pass {
            let copies = default_pass.refresher.prepare_tables().await?;
            for load in default_pass.build_loads(&copies) {
                self.run_load(pass, &load, &mut session).await?;
            }
            return default_pass.refresher.publish_tables(&copies, schedule).await;
        }
        for step in &pass.script.steps {
            match step {
                BoundStep::Statement(statement) => execute_statement(&mut session, statement).await?,
                BoundStep::Load(load) => {
                    self.run_load(pass, load, &mut session).await?;
                    schedule.wait_at_breakpoint().await;
                }
            }
        }
        Ok(())
    }

    fn get_version(&self) -> String {
        format!(
            "Doris's Broker Load, with the export of cdcbench {}",
            env!("CARGO_PKG_VERSION")
        )
    }
}

impl BrokerLoadRunner {
    async fn run_load(&self, pass: &BrokerLoadPass, load: &BoundLoad, session: &mut Session) -> Result<()> {
        let job = LoadJob {
            database: load.database.clone(),
            label: format!("{}_{:016x}", pass.binding.label_prefix, rand::random::<u64>()),
        };
        let client = S3Client::new(pass.bucket.clone())?;
        // The files of the previous load.
        client.delete_objects().await?;
        let mut source = connect_to_source(&pass.binding).await?;
        source.configure_for_harness().await?;
        let mut row_count = 0;
        for (group_index, group) in load.file_groups.iter().enumerate() {
            let directory = format_directory(&job.label, group_index);
            row_count += group.export.write_files(&mut source, &client, &directory).await?;
        }
        drop(source);
        // Some releases cancel a load that has no row.
        if row_count == 0 {
            return Ok(());
        }

        let statement = load.format_statement(&job.label, &pass.bucket, &list_storage_properties(&pass.bucket));
        *self.unfinished_job.lock() = Some(job.clone());
        job.run_to_end(session, &statement).await?;
        *self.unfinished_job.lock() = None;
        Ok(())
    }
}

impl BrokerLoadPass {
    pub fn new(
        binding: &Binding,
        script: BoundScript<BoundLoad>,
        default_pass: Option<DefaultPass>,
    ) -> Result<Self, BadInput> {
        let bucket = binding
            .s3
            .clone()
            .ok_or_else(|| BadInput::new("the run has no S3 bucket"))?;
        Ok(Self {
            binding: binding.clone(),
            bucket,
            script,
            default_pass,
        })
    }

    /// The statements of one pass, with the bucket's keys masked.
    pub fn format_script(&self) -> String {
        let label = format!("{}_LOAD", self.binding.label_prefix);
        let storage_properties = mask_secrets(&list_storage_properties(&self.bucket));
        let format_load = |load: &BoundLoad| load.format_statement(&label, &self.bucket, &storage_properties);
        let mut statements = self.script.format_statements(format_load);
        if let Some(default_pass) = &self.default_pass {
            let loads = default_pass.build_loads(&default_pass.refresher.preview_copies());
            statements.extend(loads.iter().map(format_load));
        }
        format_script(&statements)
    }
}

impl DefaultPass {
    /// One load for each database. JSON holds any text, which Doris's CSV does not.
    fn build_loads(&self, copies: &[TableCopy]) -> Vec<BoundLoad> {
        let mut groups_by_database = IndexMap::<_, Vec<_>>::new();
        for copy in copies {
            let field_names = Vec::from_iter(copy.table.columns.iter().map(|column| column.source.name.clone()));
            let quoted_names = Vec::from_iter(field_names.iter().map(|name| Engine::Mysql.quote(name)));
            let syntax = FileSyntax::Json { has_outer_array: false };
            let group = BoundFileGroup {
                merge_type: "APPEND",
                table: copy.destination.name.clone(),
                clauses: format!("FORMAT AS 'json' ({})", quoted_names.join(", ")),
                export: Export::new(copy, field_names, syntax).expect("each field is a column of the table"),
            };
            groups_by_database
                .entry(copy.destination.schema.clone())
                .or_default()
                .push(group);
        }
        let build_load = |(database, file_groups)| BoundLoad {
            database,
            file_groups,
            properties: self.properties.clone(),
        };
        groups_by_database.into_iter().map(build_load).collect()
    }
}
