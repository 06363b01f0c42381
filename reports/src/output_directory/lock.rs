//! Gives a command an output directory that no other command uses.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{Command, Error, JUNIT, RECORD_AND_PAGES, ownership};

/// Exclusive use of an output directory, until this is dropped or the process ends.
#[derive(Debug)]
pub struct OutputLock {
    path: PathBuf,
    /// Innermost first. They are removed again if the command writes nothing.
    created_directories: Vec<PathBuf>,
    _locked_directory: File,
}

impl OutputLock {
    /// Locks `path`, which may hold earlier results of the same command and files with other names.
    pub fn acquire(path: &Path, command: Command) -> Result<Self, Error> {
        let lock = Self::create_and_lock(path, list_missing_ancestors(path))?;
        if let Some(author) = ownership::find_author(path).filter(|author| *author != command) {
            return Err(Error::OtherCommand {
                path: path.to_owned(),
                author,
                command,
            });
        }
        ownership::check_replaceable(path, &RECORD_AND_PAGES)?;
        if command == Command::Gate {
            ownership::check_replaceable(path, &[JUNIT])?;
        }
        Ok(lock)
    }

    /// Locks a new directory under `parent`, named by the UTC time and the command.
    pub fn create_under(parent: &Path, command: Command) -> Result<Self, Error> {
        let stem = format!("{}-{command}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
        let mut path = parent.join(&stem);
        let missing_parents = list_missing_ancestors(parent);
        let mut suffix = 1;
        loop {
            match fs::create_dir_all(parent).and_then(|()| fs::create_dir(&path)) {
                Ok(()) => return Self::create_and_lock(&path, [vec![path.clone()], missing_parents].concat()),
                Err(error) if error.kind() == ErrorKind::AlreadyExists && parent.is_dir() => suffix += 1,
                Err(source) => return Err(Error::Write { path, source }),
            }
            path = parent.join(format!("{stem}-{suffix}"));
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn create_and_lock(path: &Path, created_directories: Vec<PathBuf>) -> Result<Self, Error> {
        let to_error = |source| Error::Write {
            path: path.to_owned(),
            source,
        };
        let directory = fs::create_dir_all(path)
            .and_then(|()| File::open(path))
            .map_err(to_error)?;
        match directory.try_lock() {
            Ok(()) => Ok(Self {
                path: path.to_owned(),
                created_directories,
                _locked_directory: directory,
            }),
            Err(TryLockError::WouldBlock) => Err(Error::InUse { path: path.to_owned() }),
            Err(TryLockError::Error(source)) => Err(to_error(source)),
        }
    }
}

impl Drop for OutputLock {
    fn drop(&mut self) {
        for directory in &self.created_directories {
            // Fails unless it is empty.
            let _ = fs::remove_dir(directory);
        }
    }
}

fn list_missing_ancestors(path: &Path) -> Vec<PathBuf> {
    path.ancestors()
        .take_while(|ancestor| !ancestor.exists())
        .map(Path::to_owned)
        .collect()
}
