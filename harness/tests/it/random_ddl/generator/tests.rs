use std::collections::BTreeSet;

use cdcbench::engine::Engine;

use super::generate_sequence;

const ENGINES: [Engine; 3] = [Engine::Mariadb, Engine::Mysql, Engine::Postgres];

fn format_script(engine: Engine, seed: u64) -> String {
    generate_sequence(engine, seed)
        .iter()
        .map(|step| format!("{step}\n"))
        .collect()
}

#[test]
fn one_seed_gives_one_sequence() {
    for engine in ENGINES {
        for seed in 0..50 {
            assert_eq!(
                generate_sequence(engine, seed),
                generate_sequence(engine, seed),
                "{engine}, seed {seed}"
            );
        }
    }
}

#[test]
fn different_seeds_give_different_sequences() {
    for engine in ENGINES {
        let scripts: BTreeSet<_> = (0..50).map(|seed| format_script(engine, seed)).collect();
        assert_eq!(scripts.len(), 50, "{engine}");
    }
}

#[test]
fn a_hundred_seeds_cover_every_kind_of_step() {
    let common_fragments = [
        "DROP TABLE t",
        "TRUNCATE TABLE t",
        " TO swapping",
        "ADD COLUMN",
        "DEFAULT CURRENT_TIMESTAMP",
        "DROP COLUMN",
        "RENAME COLUMN",
        "ADD CONSTRAINT",
        "DELETE FROM",
        "ROLLBACK;",
        "ROLLBACK TO SAVEPOINT",
        "kill -9",
        "interval 50ms",
        "interval 10s",
    ];
    for engine in ENGINES {
        let engine_fragments: &[&str] = match engine {
            Engine::Postgres => &[
                " TYPE ",
                "ATTACH",
                "DETACH",
                "DROP TABLE p",
                "TRUNCATE TABLE p",
                "UNLOGGED",
                "IDENTITY",
                "CLUSTER",
            ],
            Engine::Mariadb | Engine::Mysql => &[
                "MODIFY",
                "RENAME TABLE",
                "ADD PARTITION",
                "DROP PARTITION",
                "TRUNCATE PARTITION",
                "EXCHANGE",
            ],
        };
        let scripts: String = (0..100).map(|seed| format_script(engine, seed)).collect();
        for fragment in common_fragments.iter().chain(engine_fragments) {
            assert!(
                scripts.contains(fragment),
                "no sequence for {engine} contains {fragment:?}"
            );
        }
    }
}
