//! Finds DataX, and checks that its release can run the harness's jobs.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::input::BadInput;
use crate::stages::tool_home::{HostJava, Jar, ToolHome};

const HOME: ToolHome = ToolHome {
    variable: "DATAX_HOME",
    description: "the full archive of DataX 3.0.3 or later, unpacked; see https://github.com/alibaba/DataX/releases",
};
/// Earlier releases run only the first item of `job.content`.
const MIN_RELEASE: [u32; 3] = [3, 0, 3];
const LAUNCHER_CLASS: &str = "com.alibaba.datax.core.boot.Bootstrap";
const VERSION_PREFIX: &str = "DATAX-OPENSOURCE-";

pub(super) struct Installation {
    pub directory: PathBuf,
    pub java: HostJava,
    /// Such as `3.0.10`. `None` if the launcher does not say.
    pub version: Option<String>,
}

impl Installation {
    pub fn find() -> Result<Self, BadInput> {
        let directory = HOME.find_directory()?;
        let core_jar = HOME.find_jar("lib", "datax-core-")?;
        if !directory.join("bin/datax.sh").is_file() {
            return Err(HOME.describe_problem("has no bin/datax.sh, so its release is too old"));
        }
        if directory.join("lib/deps-pom.xml").exists() {
            return Err(HOME.describe_problem("is the lite archive, which downloads jars into itself"));
        }
        let java = HostJava::find("DataX")?;
        let version = read_version(&java, &core_jar);
        if let Some(version) = version.as_deref().filter(|version| is_too_old(version)) {
            return Err(HOME.describe_problem(&format!("has DataX {version}")));
        }
        Ok(Self {
            directory,
            java,
            version,
        })
    }

    pub fn check_plugins(&self, job: &Value) -> Result<(), BadInput> {
        for item in super::file::list_entries(&job["job"]["content"]) {
            for role in ["reader", "writer"] {
                let plugin_path = format!("plugin/{role}/{}", item[role]["name"].as_str().unwrap_or_default());
                if !self.directory.join(&plugin_path).is_dir() {
                    return Err(HOME.describe_problem(&format!("has no {plugin_path}")));
                }
            }
        }
        Ok(())
    }
}

/// The jars of every release are named as one snapshot.
fn read_version(java: &HostJava, core_jar: &Jar) -> Option<String> {
    let mut command = Command::new(&java.program);
    command.args(["-XX:-UsePerfData", "-cp"]).arg(&core_jar.path);
    let output = command.args([LAUNCHER_CLASS, "--version"]).output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    let version = text.lines().find_map(|line| line.strip_prefix(VERSION_PREFIX))?;
    Some(version.trim().to_owned())
}

fn is_too_old(version: &str) -> bool {
    let numbers = version.split(['.', '-']).map_while(|number| number.parse::<u32>().ok());
    numbers.lt(MIN_RELEASE)
}
