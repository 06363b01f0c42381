//! Puts the values that `tune` recommends into the user's pipeline file.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use cdcbench_reports::history::Target;
use cdcbench_reports::study::tune::Edit;

use crate::stages::{Topology, pipeline_file};

/// The edit, not yet written, and the text that it gives `file`.
pub(super) fn plan_edit(
    file: &Path,
    pipeline: &Topology,
    settings: &BTreeMap<String, String>,
) -> Result<(Edit, String)> {
    let mut inside_file = Vec::new();
    let mut outside_file = Vec::new();
    for (key, value) in settings.clone() {
        match pipeline.find_last_stage_key(&key) {
            Some(file_key) if !key.starts_with("cluster.") => inside_file.push((file_key.to_owned(), value)),
            _ => outside_file.push((key, value)),
        }
    }
    let edited = pipeline_file::edit(file, &inside_file)?;
    let elsewhere = outside_file.into_iter().chain(edited.outside).collect();
    Ok((
        Edit {
            file: file.display().to_string(),
            diff: edited.diff,
            elsewhere,
            ..Edit::default()
        },
        edited.text,
    ))
}

/// Writes `settings` if `may_write`, and only if they were found on Doris: `target` is what the runs wrote to.
pub(super) fn apply_settings(
    file: &Path,
    pipeline: &Topology,
    settings: &BTreeMap<String, String>,
    target: Target,
    may_write: bool,
) -> Result<Edit> {
    let (mut edit, text) = plan_edit(file, pipeline, settings)?;
    edit.is_from_stand_in = target != Target::Doris;
    if may_write && !edit.is_from_stand_in && !edit.diff.is_empty() {
        // A file that cannot be written must not cost the answer.
        match replace_file(file, &text) {
            Ok(()) => edit.written = true,
            Err(error) => eprintln!("error: cannot write {}: {error}", file.display()),
        }
    }
    Ok(edit)
}

/// Replaces the whole file or nothing, so that a full disk cannot truncate it. A symbolic link and the mode stay.
fn replace_file(file: &Path, text: &str) -> io::Result<()> {
    let path = file.canonicalize()?;
    // A rename would ignore that the file is read-only.
    let metadata = std::fs::OpenOptions::new().append(true).open(&path)?.metadata()?;
    let mut replacement = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    replacement.write_all(text.as_bytes())?;
    std::os::unix::fs::fchown(replacement.as_file(), Some(metadata.uid()), Some(metadata.gid()))?;
    replacement.as_file().set_permissions(metadata.permissions())?;
    replacement.as_file().sync_all()?;
    replacement.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    const PIPELINE: &str = "source: {type: mysql, tables: shop.orders}\nsink:\n  type: doris\n  sink.max-retries: 1\n";

    #[test]
    fn only_values_from_doris_are_written_and_the_link_and_mode_stay() {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("pipeline.yaml");
        let link = directory.path().join("link.yaml");
        fs::write(&file, PIPELINE).unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        symlink(&file, &link).unwrap();
        let settings = [("sink.max-retries".to_owned(), "5".to_owned())].into();

        for (target, may_write) in [
            (Target::DorisSim, true),
            (Target::Unknown, true),
            (Target::Doris, false),
        ] {
            assert!(
                !apply_settings(&link, &Topology::default(), &settings, target, may_write)
                    .unwrap()
                    .written
            );
            assert_eq!(fs::read_to_string(&file).unwrap(), PIPELINE);
        }
        assert!(
            apply_settings(&link, &Topology::default(), &settings, Target::Doris, true)
                .unwrap()
                .written
        );
        assert_eq!(fs::read_to_string(&file).unwrap(), PIPELINE.replace(": 1", ": 5"));
        assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o640);
        assert!(link.is_symlink());
    }
}
