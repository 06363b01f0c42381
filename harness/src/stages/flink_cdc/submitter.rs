//! Submits a pipeline file with Flink CDC's launcher.

use std::ffi::OsString;
use std::sync::Arc;

use anyhow::Result;

use super::{Installation, settings};
use crate::model::Binding;
use crate::stages::flink::{
    ClientCommand, Deployment, FlinkSettings, FlinkStage, JobSubmitter, Submission, find_fatal_exception,
};
use crate::stages::pipeline_file::{Document, PipelineFileStage};
use crate::stages::write_private;

struct PipelineSubmitter {
    installation: Arc<Installation>,
    binding: Binding,
}

pub(super) fn build_deployment(installation: &Arc<Installation>, binding: &Binding, copy: &Document) -> Deployment {
    Deployment {
        settings: FlinkSettings::from_configured(copy),
        submitter: Arc::new(PipelineSubmitter {
            installation: installation.clone(),
            binding: binding.clone(),
        }),
        connectors: Vec::new(),
        tool_version: installation.describe_version(),
        stall_reason: settings::find_stall_reason(copy),
    }
}

impl PipelineFileStage for FlinkStage {
    fn redeploy(&self, copy: &Document) -> Result<()> {
        let deployment = Deployment {
            settings: FlinkSettings::from_configured(copy),
            stall_reason: settings::find_stall_reason(copy),
            ..self.get_deployment()
        };
        FlinkStage::redeploy(self, deployment)
    }
}

impl JobSubmitter for PipelineSubmitter {
    fn prepare_client(&self, submission: &Submission) -> Result<ClientCommand> {
        let mut document = submission.settings.get_document().clone();
        // A run with several sources names each one's shard after the file was adapted.
        document.drop_reference_options();
        let path = submission.directory.join("pipeline.yaml");
        write_private(&path, &document.to_yaml_with_passwords(&self.binding))?;

        let mut arguments: Vec<OsString> = vec![path.into(), "--flink-home".into(), submission.flink_home.into()];
        arguments.extend(submission.format_options());
        if let Some(path) = self.installation.find_global_configuration() {
            arguments.extend(["--global-config".into(), path.into()]);
        }
        for jar in self.installation.list_extra_jars() {
            arguments.extend(["--jar".into(), jar.into()]);
        }
        if let Some(path) = submission.restore_path {
            arguments.extend(["--from-savepoint".into(), path.into()]);
        }
        Ok(ClientCommand {
            class_path: self.installation.list_class_path(document.connector()),
            main_class: "org.apache.flink.cdc.cli.CliFrontend",
            arguments,
            environment: Vec::new(),
            find_failure: find_fatal_exception,
        })
    }
}
