//! Rejects a driver file that would connect in plain text where the environment requires TLS.

use super::file::{DriverFile, LoadedFile};
use crate::input::BadInput;
use crate::model::Binding;

/// A file that uses the address of an encrypted connection must also use the variable that holds its TLS setting.
pub(super) fn check_tls_variables(file: &LoadedFile, binding: &Binding) -> Result<(), BadInput> {
    let templates = list_templates(&file.spec);
    let uses_variable = |name: &str| templates.iter().any(|template| template.contains(name));
    let has_kafka_tls = binding.kafka.as_ref().is_some_and(|kafka| kafka.security.tls.is_some());
    for (requires_tls, host_variable, tls_variable) in [
        (binding.source.tls.is_required(), "source.host", "source.sslmode"),
        (binding.doris.tls.uses_https(), "doris.host", "doris.scheme"),
        (
            binding.doris.tls.query.is_required(),
            "doris.query_host",
            "doris.query_sslmode",
        ),
        (has_kafka_tls, "kafka.bootstrap_servers", "kafka.security_protocol"),
    ] {
        if requires_tls && uses_variable(host_variable) && !uses_variable(tls_variable) {
            return Err(file.bad(format_args!(
                "the environment requires TLS to `{host_variable}`; pass `{tls_variable}` to the tool as well"
            )));
        }
    }
    Ok(())
}

fn list_templates(spec: &DriverFile) -> Vec<&String> {
    let DriverFile {
        prepare,
        start,
        ready,
        alive,
        stop,
        kill,
        hold,
        release,
        env,
        files,
        ..
    } = spec;
    let commands = [prepare, ready, alive, stop, kill, hold, release]
        .into_iter()
        .flatten()
        .chain([start]);
    commands
        .chain(env.values().map(|value| &value.0))
        .chain(files.values())
        .collect()
}
