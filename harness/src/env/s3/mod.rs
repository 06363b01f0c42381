//! The S3 server of a run whose pipeline passes files to Doris.

mod client;
mod seaweedfs;
mod signature;

pub use client::S3Client;
pub use seaweedfs::find_seaweedfs;
pub(super) use seaweedfs::start_seaweedfs;

use crate::model::S3Bucket;
use crate::process::Process;

pub struct S3Server {
    pub bucket: S3Bucket,
    /// Present if the run started the server.
    pub(super) _process: Option<Process>,
}
