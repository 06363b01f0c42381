//! Fresh data folders. Making one takes a server seconds, so the first is kept and copied for later runs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Binaries;
use crate::engine::Engine;
use crate::process::{ServerUser, Supervisor};

/// Raise it when an engine's initialization changes, so that older templates are passed over.
const REVISION: u32 = 1;

/// Creates `data` for `user`. Its only administrator has no password, and cannot connect over TCP.
pub async fn make_data_folder(
    supervisor: &Supervisor,
    engine: Engine,
    binaries: &Binaries,
    user: Option<ServerUser>,
    data: &Path,
) -> Result<()> {
    let template = template_path(engine, binaries)?;
    if template.exists() {
        let data = data.to_owned();
        return tokio::task::spawn_blocking(move || copy(&template, &data, user)).await?;
    }
    let database = engine.get_database();
    let initialization = database.build_initialization(format!("{engine}-init"), binaries, data)?;
    supervisor.run(initialization.user(user).dir("/")).await?;
    for name in database.list_identity_files() {
        // Not every release creates each.
        let _ = fs::remove_file(data.join(name));
    }
    if let Err(error) = keep(data, &template) {
        tracing::debug!("not keeping a template for later runs: {error:#}");
    }
    Ok(())
}

fn template_path(engine: Engine, binaries: &Binaries) -> Result<PathBuf> {
    let identity = format!(
        "{REVISION} {:?} {:?}",
        binaries.server,
        binaries.server.metadata()?.modified()?
    );
    let cache = crate::env::cache_directory::find_cache_directory()
        .context("set HOME: data folders are made from templates kept there")?;
    Ok(cache.join(format!(
        "templates/{engine}-{:016x}",
        xxhash_rust::xxh3::xxh3_64(identity.as_bytes())
    )))
}

/// Renamed into place, so that another run sees all of it or none.
fn keep(data: &Path, template: &Path) -> Result<()> {
    let templates = template.parent().context("a template has a parent folder")?;
    fs::create_dir_all(templates)?;
    let staging = tempfile::tempdir_in(templates)?;
    copy(data, &staging.path().join("data"), None)?;
    Ok(fs::rename(staging.path().join("data"), template)?)
}

fn copy(from: &Path, to: &Path, owner: Option<ServerUser>) -> Result<()> {
    if from.is_dir() {
        fs::create_dir(to)?;
        fs::set_permissions(to, from.metadata()?.permissions())?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name), owner)?;
        }
    } else {
        fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display()))?;
    }
    Ok(owner.map_or(Ok(()), |owner| owner.give(to))?)
}
