//! Installs a sink connector's jar as a worker's only plugin.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::stages::tool_home::Jar;

const MANIFEST_PATH: &str = "META-INF/services/org.apache.kafka.connect.sink.SinkConnector";

#[derive(Clone)]
pub struct SinkPlugin {
    pub jar: Jar,
    pub connector_class: &'static str,
}

impl SinkPlugin {
    /// Makes `plugin_path` a value for Connect's `plugin.path`.
    ///
    /// A worker finds a plugin without scanning its classes only through a service manifest, which the jar lacks. Beside
    /// a jar, Connect reads nothing but other jars.
    pub(super) fn install(&self, plugin_path: &Path) -> Result<()> {
        let directory = plugin_path.join("sink");
        fs::create_dir_all(&directory)?;
        std::os::unix::fs::symlink(&self.jar.path, directory.join("connector.jar"))?;
        let manifest_jar = build_zip(MANIFEST_PATH, self.connector_class.as_bytes());
        Ok(fs::write(directory.join("manifest.jar"), manifest_jar)?)
    }
}

/// A ZIP archive of one file, which is stored without compression.
fn build_zip(name: &str, content: &[u8]) -> Vec<u8> {
    const VERSION: [u8; 2] = 10_u16.to_le_bytes();
    const ENTRY_COUNT: [u8; 2] = 1_u16.to_le_bytes();
    let checksum = crc32fast::hash(content).to_le_bytes();
    let size = (content.len() as u32).to_le_bytes();
    let name_length = (name.len() as u16).to_le_bytes();
    // The zeros are the flags, the method and the time, and then the length of the extra field.
    let header = [&VERSION[..], &[0; 8], &checksum, &size, &size, &name_length, &[0; 2]].concat();

    let entry = [&b"PK\x03\x04"[..], &header, name.as_bytes(), content].concat();
    // The zeros are the comment's length, the disk, the attributes and the entry's offset.
    let directory = [&b"PK\x01\x02"[..], &VERSION, &header, &[0; 14], name.as_bytes()].concat();
    let directory_size = (directory.len() as u32).to_le_bytes();
    let directory_offset = (entry.len() as u32).to_le_bytes();
    let trailer = [
        &b"PK\x05\x06"[..],
        &[0; 4],
        &ENTRY_COUNT,
        &ENTRY_COUNT,
        &directory_size,
        &directory_offset,
        &[0; 2],
    ];
    [entry, directory, trailer.concat()].concat()
}
