//! What each official image must be told.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use secrecy::ExposeSecret;

use super::settings::{Kind, Shape};
use crate::engine::{Account, Engine};

pub const FE_HTTP: u16 = 8030;
pub const FE_QUERY: u16 = 9030;
pub const FE_EDIT_LOG: u16 = 9010;
pub const BE_HTTP: u16 = 8040;
pub const BE_HEARTBEAT: u16 = 9050;

const DORIS_HOME: &str = "/opt/apache-doris";

pub struct Recipe {
    pub kind: Kind,
    /// Passwords go here and nowhere else.
    pub variables: Vec<(&'static str, String)>,
    /// In place of the image's command, if there are any.
    pub arguments: Vec<String>,
    /// Shell commands to run before the image's entry point, at every start.
    pub prelude: Vec<String>,
    /// Paths and their contents.
    pub files: Vec<(&'static str, &'static str)>,
    pub ports: Vec<u16>,
    /// A container whose volumes it shares.
    pub volumes_from: Option<String>,
}

impl Recipe {
    pub fn new(kind: Kind, ports: &[u16]) -> Self {
        let (variables, arguments, prelude, files) = Default::default();
        Self {
            kind,
            variables,
            arguments,
            prelude,
            files,
            ports: ports.to_vec(),
            volumes_from: None,
        }
    }

    /// With a `primary`, the server is to be its replica.
    pub fn source(
        engine: Engine,
        account: &Account,
        settings: &BTreeMap<String, String>,
        primary: Option<&str>,
    ) -> Self {
        let database = engine.get_database();
        let password = account.password.expose_secret().to_owned();
        let setup = database.build_container_setup(password, primary);
        let server_number = if primary.is_some() { 2 } else { 1 };
        Self {
            variables: setup.variables,
            arguments: database.list_server_arguments(server_number, settings),
            prelude: setup.prelude,
            files: setup.files,
            ..Self::new(Kind::Source(engine), &[engine.get_protocol().get_default_port()])
        }
    }

    /// Without a `helper`, an FE of the cluster to join, it founds one.
    pub fn frontend(shape: &Shape, address: Ipv4Addr, helper: Option<Ipv4Addr>) -> Self {
        let mut this = Self::new(Kind::Frontend, &[FE_HTTP, FE_QUERY]);
        // The image needs only the first FE and itself, and takes no number above 9.
        let servers: Vec<_> = helper.into_iter().chain([address]).collect();
        this.variables = vec![
            ("FE_SERVERS", frontend_list(&servers)),
            ("FE_ID", servers.len().to_string()),
        ];
        this.prelude.push(set_heap("fe", shape.memory_bytes / 2));
        this
    }

    pub fn backend(shape: &Shape, address: Ipv4Addr, frontend: Ipv4Addr) -> Self {
        let mut this = Self::new(Kind::Backend, &[BE_HTTP]);
        this.variables = vec![
            ("FE_SERVERS", frontend_list(&[frontend])),
            ("BE_ADDR", format!("{address}:{BE_HEARTBEAT}")),
            // Or it exits on most machines, over settings that `cdcbench doctor` points out.
            ("SKIP_CHECK_ULIMIT", "true".into()),
        ];
        let limit_mib = (shape.memory_bytes >> 20) * 4 / 5;
        this.prelude = vec![
            set_heap("be", shape.memory_bytes / 8),
            format!("printf '\\nmem_limit = {limit_mib}M\\n' >> {DORIS_HOME}/be/conf/be.conf"),
            // Some releases write why a BE failed only to these files.
            format!("tail -q -n 0 -F {DORIS_HOME}/be/log/be.out {DORIS_HOME}/be/log/be.WARNING 2> /dev/null &"),
            bypass_entry_point_on_restart(),
        ];
        this
    }
}

fn frontend_list(addresses: &[Ipv4Addr]) -> String {
    let entries = (1..)
        .zip(addresses)
        .map(|(number, address)| format!("fe{number}:{address}:{FE_EDIT_LOG}"));
    entries.collect::<Vec<_>>().join(",")
}

/// At every start, the BE image's entry point exits unless the first FE in `FE_SERVERS` lists the BE as alive within a
/// minute. That FE may be down at a restart, when the entry point has nothing left to set up.
fn bypass_entry_point_on_restart() -> String {
    format!("if [ -d {DORIS_HOME}/be/storage/data ]; then exec {DORIS_HOME}/be/bin/start_be.sh --console; fi")
}

/// The images have no variable for the heap, and the stock FE asks for 8 GiB.
fn set_heap(role: &str, bytes: u64) -> String {
    format!(
        "sed -E -i 's/-Xm([sx])[0-9]+[kKmMgG]?/-Xm\\1{}m/g' {DORIS_HOME}/{role}/conf/{role}.conf",
        bytes >> 20
    )
}

#[cfg(test)]
mod tests {
    use super::super::Settings;
    use super::*;

    #[test]
    fn a_password_is_in_no_argument() {
        let account = Account::throwaway("root");
        let password = account.password.expose_secret();
        for engine in Engine::ALL {
            let recipe = Recipe::source(engine, &account, &BTreeMap::new(), Some("10.0.0.2"));
            assert!(recipe.variables.iter().any(|(_, value)| value == password));
            assert!(
                !recipe
                    .arguments
                    .iter()
                    .chain(&recipe.prelude)
                    .any(|word| word.contains(password))
            );
        }
    }

    #[test]
    fn a_later_fe_is_second_to_its_helper() {
        let shape = Settings::default().shape(Kind::Frontend);
        let recipe = Recipe::frontend(&shape, [10, 0, 0, 9].into(), Some([10, 0, 0, 2].into()));
        let expected = [
            ("FE_SERVERS", "fe1:10.0.0.2:9010,fe2:10.0.0.9:9010".to_owned()),
            ("FE_ID", "2".to_owned()),
        ];
        assert_eq!(recipe.variables, expected);
    }

    #[test]
    fn only_a_backend_with_data_starts_without_the_entry_point() {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(home.path().join("be/bin")).unwrap();
        std::os::unix::fs::symlink("/bin/echo", home.path().join("be/bin/start_be.sh")).unwrap();
        let prelude = bypass_entry_point_on_restart().replace(DORIS_HOME, home.path().to_str().unwrap());
        let script = format!("{prelude}\necho entry point");
        let run_script = || {
            std::process::Command::new("sh")
                .args(["-ec", &script])
                .output()
                .unwrap()
                .stdout
        };

        assert_eq!(run_script(), b"entry point\n");
        std::fs::create_dir_all(home.path().join("be/storage/data")).unwrap();
        assert_eq!(run_script(), b"--console\n");
    }

    #[test]
    fn both_heap_options_are_set_and_no_other() {
        let home = tempfile::tempdir().unwrap();
        let conf = home.path().join("fe/conf/fe.conf");
        std::fs::create_dir_all(conf.parent().unwrap()).unwrap();
        std::fs::write(&conf, "JAVA_OPTS=\"-Xss4m -Xmx8192m -Xms8g\"\n").unwrap();
        let script = set_heap("fe", 3 << 29).replace(DORIS_HOME, home.path().to_str().unwrap());
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &script])
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(
            std::fs::read_to_string(conf).unwrap(),
            "JAVA_OPTS=\"-Xss4m -Xmx1536m -Xms1536m\"\n"
        );
    }
}
