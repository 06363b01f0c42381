//! The field scenarios that are plain SQL. Those with generated loads run in `library.rs`, scaled down.

use cdcbench::engine::Engine;
use cdcbench::scenario::library::{self, Found};

use crate::support::{Folder, finish};

fn assert_all_pass(engine: Engine) {
    let Ok(Found::Folder(field)) = library::find("field") else {
        panic!("the library has no folder `field`")
    };
    let plain = field
        .iter()
        .filter(|scenario| scenario.tables.is_empty() && scenario.source.0.contains(&engine));
    let names: Vec<_> = plain.map(|scenario| &scenario.reference).collect();
    assert!(names.len() >= 20);

    let folder = Folder::new();
    let run = finish(folder.command(&["run", "--source", engine.name()]).args(&names));
    assert!(
        run.exits(0)
            .stdout
            .contains(&format!("{0} of {0} runs passed", names.len())),
        "{}",
        run.stdout
    );
}

#[test]
fn the_replicator_survives_them_on_mariadb() {
    assert_all_pass(Engine::Mariadb);
}

#[test]
fn the_replicator_survives_them_on_postgres() {
    assert_all_pass(Engine::Postgres);
}
