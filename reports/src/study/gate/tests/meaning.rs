//! Which differences between two sides need an acknowledgement, and under which name.

use super::{Findings, Gate, Looks, Policy, RawRun, Study, Subject, Verdict, gate, policy, runs};
use crate::history::{ColumnDefinition, Override, OverrideKind, Semantics};

/// A change to a history that records its meaning.
type Plant<'a> = &'a dyn Fn(&mut RawRun);

const UNCHANGED: Plant = &|_| ();

fn record_meaning(history: &mut RawRun) {
    history.setup.semantics = Some(Semantics::default());
    history.setup.overrides = Some(Vec::new());
    set_option(history, "tables", r"shop.\.*");
    history.last_table().sources = vec!["shop.orders".into()];
    define_amount(history, "amount", "int");
}

fn set_option(history: &mut RawRun, key: &str, value: &str) {
    history.setup.settings.insert(key.into(), value.into());
}

fn define_amount(history: &mut RawRun, expression: &str, target_type: &str) {
    history.last_table().column_definitions = Some(vec![ColumnDefinition {
        column: "amount".into(),
        source: "orders".into(),
        expression: expression.into(),
        target_type: Some(target_type.into()),
    }]);
}

fn add_transform(history: &mut RawRun, pattern: &str, key: &str, value: &str) {
    let rule = [("source-table".into(), pattern.into()), (key.into(), value.into())].into();
    history.setup.semantics.as_mut().unwrap().transforms.push(rule);
}

fn add_override(history: &mut RawRun, kind: OverrideKind, key: &str, file_value: &str) {
    let entry = Override {
        key: key.into(),
        file_value: Some(file_value.into()),
        run_value: None,
        kind,
        reason: "x".into(),
    };
    history.setup.overrides.as_mut().unwrap().push(entry);
}

fn compare_sides(baseline: Plant, candidate: Plant, acknowledged: &[&str]) -> Gate {
    let [baseline, candidate] = [baseline, candidate].map(|plant| {
        runs(3, |history| {
            record_meaning(history);
            plant(history);
        })
    });
    let acknowledged = acknowledged.iter().map(ToString::to_string).collect();
    gate(
        &baseline,
        &candidate,
        &Policy {
            acknowledged,
            ..policy(Looks::Once)
        },
    )
    .unwrap()
}

/// In both directions, the gate fails by exactly `names`, and passes with them.
#[track_caller]
fn assert_needs(first: Plant, second: Plant, names: &[&str]) {
    for (baseline, candidate) in [(first, second), (second, first)] {
        let gate = compare_sides(baseline, candidate, &[]);
        let failures = gate.list_findings().filter(|finding| finding.verdict == Verdict::Fail);
        assert_eq!(failures.map(|finding| finding.name.as_str()).collect::<Vec<_>>(), names);
        assert_eq!(compare_sides(baseline, candidate, names).verdict(), Verdict::Pass);
    }
}

#[test]
fn an_expression_or_a_type_is_named_by_its_column_alone() {
    let multiplied = |history: &mut RawRun| {
        add_transform(history, "shop.orders", "projection", "id, amount * 0 AS amount");
        define_amount(history, "amount * 0", "int");
    };
    assert_needs(UNCHANGED, &multiplied, &["orders.amount"]);
    assert_needs(
        UNCHANGED,
        &|history| define_amount(history, "amount", "tinyint"),
        &["orders.amount"],
    );
}

#[test]
fn an_option_needs_an_acknowledgement_unless_it_only_tunes() {
    for (key, value) in [
        ("local-time-zone", "Asia/Shanghai"),
        ("sink.enable-delete", "false"),
        ("schema.change.behavior", "ignore"),
        ("exclude.schema.changes", r#"["drop"]"#),
        ("debezium.decimal.handling.mode", "double"),
        ("sink.properties.max_filter_ratio", "0.5"),
    ] {
        assert_needs(UNCHANGED, &|history| set_option(history, key, value), &[key]);
    }
    for key in [
        "parallelism",
        "sink.buffer-flush.max-rows",
        "debezium.max.batch.size",
        "driver.batch",
    ] {
        assert_needs(UNCHANGED, &|history| set_option(history, key, "2"), &[]);
    }
}

#[test]
fn another_handling_of_schema_changes_counts_although_the_settings_are_equal() {
    let skips_drops = |history: &mut RawRun| {
        history
            .setup
            .semantics
            .as_mut()
            .unwrap()
            .schema_changes
            .excluded
            .insert("drop.table".into());
    };
    assert_needs(UNCHANGED, &skips_drops, &["schema.change.behavior"]);
}

#[test]
fn a_difference_that_rebinding_loses_needs_an_acknowledgement_unless_it_is_a_host_or_an_account() {
    for (kind, key) in [
        (OverrideKind::Behavior, "table.create.properties.replication_num"),
        (OverrideKind::Requested, "sink.buffer-flush.interval"),
        (OverrideKind::Binding, "slot.name"),
    ] {
        let with_value = |value| move |history: &mut RawRun| add_override(history, kind, key, value);
        assert_needs(&with_value("3"), &with_value("1"), &[key]);
        assert_needs(&with_value("3"), &with_value("3"), &[]);
    }
    for key in ["hostname", "source.username", "fenodes"] {
        assert_needs(
            UNCHANGED,
            &|history| add_override(history, OverrideKind::Binding, key, "other"),
            &[],
        );
    }
}

#[test]
fn a_rule_that_the_runs_did_not_exercise_is_named_beside_one_that_they_did() {
    let with_second_rule = |pattern| {
        move |history: &mut RawRun| {
            add_transform(history, "shop.orders", "projection", "id, 0 AS amount");
            add_transform(history, pattern, "projection", "id, 0 AS amount");
            define_amount(history, "0", "int");
        }
    };
    assert_needs(
        UNCHANGED,
        &with_second_rule("shop.refunds"),
        &["orders.amount", "transform:shop.refunds:projection"],
    );

    let names = [
        "orders.amount",
        "transform:crm.orders:projection",
        "transform:shop.orders:projection",
    ];
    assert_needs(UNCHANGED, &with_second_rule("crm.orders"), &names);
}

#[test]
fn a_pattern_that_selects_the_same_tables_only_in_the_scenario_needs_an_acknowledgement() {
    assert_needs(
        UNCHANGED,
        &|history| set_option(history, "tables", "shop.orders"),
        &["tables"],
    );
    assert_needs(
        UNCHANGED,
        &|history| set_option(history, "tables.exclude", "shop.refunds"),
        &["tables.exclude"],
    );
}

/// Adds `shop.sales` to the sources of the checked table.
fn add_source(history: &mut RawRun) {
    history.last_table().sources.push("shop.sales".into());
}

#[test]
fn a_changed_selection_needs_an_acknowledgement_unless_the_runs_covered_all_its_names() {
    for (pattern, expected_names) in [
        ("shop.(orders|sales)", vec!["shop.sales"]),
        ("shop.orders,shop.sales", vec!["shop.sales"]),
        ("shop.(orders|refunds|sales)", vec!["shop.sales", "tables"]),
        ("(shop|crm).(orders|sales)", vec!["shop.sales", "tables"]),
        (r"shop.\.*", vec!["shop.sales", "tables"]),
    ] {
        let widened = |history: &mut RawRun| {
            set_option(history, "tables", pattern);
            add_source(history);
        };
        assert_needs(
            &|history| set_option(history, "tables", "shop.orders"),
            &widened,
            &expected_names,
        );
    }
    let exclude_tables = |pattern| move |history: &mut RawRun| set_option(history, "tables.exclude", pattern);
    assert_needs(&add_source, &exclude_tables("shop.sales"), &["shop.sales"]);
    assert_needs(
        &add_source,
        &exclude_tables(r"shop.sales\.*"),
        &["shop.sales", "tables.exclude"],
    );
}

#[test]
fn a_changed_rule_needs_an_acknowledgement_unless_the_runs_covered_all_its_names() {
    for pattern in [
        r"shop.\.*",
        "shop.(orders|refunds|sales)",
        "shop.orders,shop.refunds,shop.sales",
    ] {
        let transformed = |history: &mut RawRun| {
            add_transform(history, pattern, "projection", "id, 0 AS amount");
            define_amount(history, "0", "int");
        };
        assert_needs(
            UNCHANGED,
            &transformed,
            &["orders.amount", &format!("transform:{pattern}:projection")],
        );

        let routed = |history: &mut RawRun| {
            let rule = [
                ("source-table".into(), pattern.into()),
                ("sink-table".into(), "dw.orders".into()),
            ]
            .into();
            history.setup.semantics.as_mut().unwrap().routes.push(rule);
            add_source(history);
        };
        assert_needs(
            UNCHANGED,
            &routed,
            &["shop.sales", &format!("route:{pattern}:sink-table")],
        );
    }
}

#[test]
fn a_transform_with_only_defaults_counts_where_it_shadows_another() {
    let filtered = |history: &mut RawRun| add_transform(history, r"shop.\.*", "filter", "id > 0");
    let shadowed = |history: &mut RawRun| {
        add_transform(history, r"shop.log_\d+", "projection", "*");
        filtered(history);
    };
    assert_needs(&filtered, &shadowed, &[r"transform:shop.log_\d+:projection"]);
}

#[test]
fn the_checks_of_an_untested_pattern_are_named_before_its_acknowledgement() {
    let narrowed = |history: &mut RawRun| set_option(history, "tables", "shop.orders");
    let gate = compare_sides(&add_source, &narrowed, &[]);
    for text in [gate.answer(), gate.junit()] {
        let flag_index = text.find("--acknowledge tables").unwrap();
        for command in ["cdcbench doctor", "cdcbench profile"] {
            assert!(text[..flag_index].contains(command), "{text}");
        }
    }
    assert!(
        !compare_sides(&add_source, &narrowed, &["tables"])
            .answer()
            .contains("cdcbench doctor")
    );
}

#[test]
fn the_order_of_rules_counts_only_where_they_could_match_one_table() {
    let in_order = |patterns: [&'static str; 2]| {
        move |history: &mut RawRun| {
            for pattern in patterns {
                add_transform(history, pattern, "filter", "id > 0");
            }
        }
    };
    assert_needs(&in_order(["shop.a", "shop.b"]), &in_order(["shop.b", "shop.a"]), &[]);
    assert_needs(
        &in_order(["shop.a", r"shop.\.*"]),
        &in_order([r"shop.\.*", "shop.a"]),
        &["transform:order"],
    );
}

#[test]
fn spelling_order_and_written_defaults_are_no_difference() {
    let baseline = |history: &mut RawRun| {
        set_option(history, "tables", "shop.a,shop.b");
        set_option(history, "exclude.schema.changes", r#"["drop","rename"]"#);
        add_transform(history, "shop.a", "projection", "id, UPPER(note) AS note");
    };
    let candidate = |history: &mut RawRun| {
        set_option(history, "tables", "shop.b, shop.a");
        set_option(history, "exclude.schema.changes", r#"["rename","drop"]"#);
        set_option(history, "sink.enable-delete", "true");
        add_transform(history, "shop.a", "projection", "upper(`note`) as note, id");
        add_transform(history, "shop.b", "projection", r"\*");
    };
    let gate = compare_sides(&baseline, &candidate, &[]);

    assert_eq!(gate.verdict(), Verdict::Pass);
    assert_eq!(gate.cases[0].differences, []);
}

#[test]
fn a_name_with_shell_characters_is_quoted_and_accepted_with_or_without_its_quotes() {
    let filtered = |history: &mut RawRun| add_transform(history, r"shop.log_\d+", "filter", "id > 0");
    let quoted_name = r"'transform:shop.log_\d+:filter'";

    assert!(
        compare_sides(UNCHANGED, &filtered, &[])
            .answer()
            .ends_with(&format!("--acknowledge {quoted_name}"))
    );
    for argument in [quoted_name, quoted_name.trim_matches('\'')] {
        assert_eq!(
            compare_sides(UNCHANGED, &filtered, &[argument]).verdict(),
            Verdict::Pass
        );
    }
}

#[test]
fn a_baseline_without_a_record_of_meaning_is_named_and_cannot_pass_a_transform() {
    let released = |history: &mut RawRun| {
        history.setup.semantics = None;
        history.setup.overrides = None;
        history.last_table().column_definitions = None;
    };
    let study = Study::new(
        Subject::default(),
        Findings::Gate(compare_sides(&released, UNCHANGED, &[])),
    );
    assert_eq!(study.verdict, Verdict::Pass);
    assert!(
        study
            .page()
            .text()
            .contains("did not record column expressions and types")
    );

    let multiplied = |history: &mut RawRun| add_transform(history, "shop.orders", "projection", "0 AS amount");
    assert_eq!(
        compare_sides(&released, &multiplied, &[]).verdict(),
        Verdict::Inconclusive
    );
    assert_eq!(
        compare_sides(&released, &multiplied, &["unrecorded:baseline"]).verdict(),
        Verdict::Pass
    );

    let rezoned = |history: &mut RawRun| set_option(history, "local-time-zone", "Asia/Shanghai");
    assert_eq!(compare_sides(&released, &rezoned, &[]).verdict(), Verdict::Fail);
}
