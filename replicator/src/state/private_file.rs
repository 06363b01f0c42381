//! Files that hold rows or schemas, which only their owner may read.

use std::fs::{DirBuilder, File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

const DIRECTORY_MODE: u32 = 0o700;
const FILE_MODE: u32 = 0o600;
const GROUP_AND_OTHERS: u32 = 0o077;
const OTHERS: u32 = 0o007;

/// A directory that exists keeps its mode, since it may be a mount offset or hold other files.
pub fn create_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(DIRECTORY_MODE).create(path)
}

/// Creates the file if it is missing. A regular file that exists and that everyone can read becomes private too.
pub fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let file = options.create(true).mode(FILE_MODE).open(path)?;
    let metadata = file.metadata()?;
    let mode = metadata.permissions().mode();
    if metadata.is_file()
        && mode & OTHERS != 0
        && let Err(error) = file.set_permissions(Permissions::from_mode(mode & !GROUP_AND_OTHERS))
    {
        tracing::warn!(
            "{} is open to other users, and its mode cannot be changed: {error}",
            path.display()
        );
    }
    Ok(file)
}
