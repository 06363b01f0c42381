use std::path::Path;

use super::*;
use crate::config::Pipeline;
use crate::model::ColumnType::{self, BigInt, Int, Text};
use crate::model::testing::schema;
use crate::sink::{DorisTable, Step};

type Columns<'a> = &'a [(u32, &'a str, ColumnType)];

const ID: (u32, &str, ColumnType) = (1, "id", Int);

fn parse_pipeline(behavior: &str) -> Pipeline {
    let text = format!(
        "source: {{type: mysql, hostname: h, username: u, password: p, tables: a.b}}\n\
         sink: {{type: doris, fenodes: 'h:1', username: u}}\npipeline: {{schema.change.behavior: {behavior}}}"
    );
    Pipeline::parse(&text, Path::new("p.yaml"), &|_| None).unwrap()
}

/// The statements without their common start, then `repair` or `rebuild` if one is needed.
fn planned(old: &TableSchema, new: &TableSchema, behavior: &str, shared: bool) -> Result<Vec<String>> {
    let layout = Layout::merging(&[old], shared)?;
    let guard = RemovalGuard {
        pipeline: &parse_pipeline(behavior),
        layout: &layout,
        ownership: Ownership::Pipeline,
        own_columns: &layout.collect_names(),
        history: &Default::default(),
    };
    let Plan::Alter { actions, repair } = (Change {
        old: Some(old),
        new,
        guard,
        shared,
    })
    .plan()?
    else {
        return Ok(vec!["rebuild".into()]);
    };
    let table = DorisTable {
        database: "d".into(),
        table: "t".into(),
    };
    let text = |action| {
        Step {
            table: table.clone(),
            action,
        }
        .sql()
        .replace("ALTER TABLE `d`.`t` ", "")
        .replace('`', "")
    };
    Ok(actions
        .into_iter()
        .map(text)
        .chain(repair.then(|| "repair".into()))
        .collect())
}

fn evolved(old: Columns, new: Columns) -> Vec<String> {
    planned(&schema(old), &schema(new), "evolve", false).unwrap()
}

#[test]
fn several_clauses_become_single_steps() {
    assert_eq!(
        evolved(
            &[ID, (2, "v", Int), (3, "gone", Int)],
            &[ID, (4, "a", Int), (2, "w", BigInt)]
        ),
        [
            "DROP COLUMN gone",
            "RENAME COLUMN v w",
            "ADD COLUMN a INT NULL",
            "MODIFY COLUMN w BIGINT NULL"
        ]
    );
}

#[test]
fn a_column_added_again_under_its_old_name_loses_its_old_values() {
    assert_eq!(
        evolved(&[ID, (2, "v", Int)], &[ID, (3, "v", Int)]),
        ["DROP COLUMN v", "ADD COLUMN v INT NULL"]
    );
}

#[test]
fn columns_that_swap_names_keep_their_values() {
    assert_eq!(
        evolved(&[ID, (2, "a", Int), (3, "b", Int)], &[ID, (2, "b", Int), (3, "a", Int)]),
        [
            "RENAME COLUMN a cdcbench_renamed_2",
            "RENAME COLUMN b a",
            "RENAME COLUMN cdcbench_renamed_2 b"
        ]
    );
}

#[test]
fn what_doris_cannot_alter_is_rebuilt() {
    let old = [ID, (2, "v", Int)];
    for new in [
        [(1, "id", BigInt), (2, "v", Int)],
        [ID, (2, "v", Text)],
        [(2, "v", Int), ID],
        [(3, "id", Int), old[1]],
    ] {
        assert_eq!(evolved(&old, &new), ["rebuild"], "{new:?}");
    }
}

#[test]
fn a_narrower_type_changes_nothing() {
    assert!(evolved(&[ID, (2, "v", BigInt)], &[ID, (2, "v", Int)]).is_empty());
}

#[test]
fn only_a_fill_that_doris_can_state_spares_a_repair() {
    let added = |fill, shared| {
        let mut new = schema(&[ID, (2, "c", Text)]);
        new.columns[1].fill = fill;
        planned(&schema(&[ID]), &new, "evolve", shared).unwrap()
    };
    let constant = |text: &str| Fill::Constant(text.into());

    assert_eq!(
        added(constant("it's"), false),
        ["ADD COLUMN c STRING NULL DEFAULT \"it's\""]
    );
    for (fill, shared) in [
        (Fill::Unknown, false),
        (constant("a\\b"), false),
        (constant("NULL"), false),
        (constant("x"), true),
    ] {
        assert_eq!(added(fill, shared), ["ADD COLUMN c STRING NULL", "repair"]);
    }
}

#[test]
fn a_swapped_table_is_matched_by_name_and_repaired() {
    let new = TableSchema {
        lineage: 2,
        ..schema(&[(7, "id", Int), (1, "v", Int)])
    };

    assert_eq!(
        planned(&schema(&[ID, (2, "v", Int)]), &new, "evolve", false).unwrap(),
        ["repair"]
    );
}

#[test]
fn each_behaviour_treats_a_drop_a_rename_and_a_widening_its_own_way() {
    let old = schema(&[ID, (2, "a", Int), (3, "b", Int), (4, "c", Int)]);
    let new = schema(&[ID, (3, "renamed", Int), (4, "c", BigInt)]);
    let under = |behavior| planned(&old, &new, behavior, false);

    assert_eq!(under("try_evolve"), under("evolve"));
    assert_eq!(
        under("lenient").unwrap(),
        ["ADD COLUMN renamed INT NULL", "MODIFY COLUMN c BIGINT NULL"]
    );
    assert!(under("ignore").unwrap().is_empty());
    assert!(
        under("exception")
            .unwrap_err()
            .to_string()
            .starts_with("table shop.t: its schema changed")
    );
}

#[test]
fn a_merged_table_only_grows() {
    let (old, new) = (
        schema(&[ID, (2, "a", Int), (3, "b", Int)]),
        schema(&[ID, (3, "c", Int)]),
    );

    assert_eq!(
        planned(&old, &new, "evolve", true).unwrap(),
        ["ADD COLUMN c INT NULL", "repair"]
    );
}
