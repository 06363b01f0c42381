use crate::support::{Finished, Folder, finish};

const RIGHT_FILE: &str = r#"USE sales;
CREATE TABLE orders (id BIGINT NOT NULL, paid DATETIME(3)) UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 4
PROPERTIES ("replication_num" = "3", "storage_policy" = "cold");
CREATE ROUTINE LOAD load_orders ON orders WITH MERGE
COLUMNS (operation, new_id, old_id, paid, id = coalesce(new_id, old_id)), DELETE ON operation = 'd'
PROPERTIES ("format" = "json", "strict_mode" = "true", "max_batch_interval" = "2",
  "jsonpaths" = '["$.op", "$.after.id", "$.before.id", "$.after.paid"]')
FROM KAFKA ("kafka_broker_list" = "prod-kafka.example:9092", "kafka_topic" = "prod.shop.orders",
  "property.sasl.password" = "Sup3r-secret-value", "property.kafka_default_offsets" = "OFFSET_BEGINNING");
SHOW ROUTINE LOAD;
"#;

fn edit_right_file(old: &str, new: &str) -> String {
    assert!(RIGHT_FILE.contains(old), "the file lacks {old}");
    RIGHT_FILE.replace(old, new)
}

fn run_doctor(text: &str) -> Finished {
    let directory = Folder::new();
    directory.write("jobs.sql", text);
    finish(&mut directory.command(&["doctor", "jobs.sql"]))
}

fn preview_run(text: Option<&str>, options: &[&str]) -> Finished {
    let directory = Folder::new();
    let mut command = directory.command(&["run", "smoke", "--dry-run", "--source", "mariadb"]);
    if let Some(text) = text {
        command.arg("--config").arg(directory.write("jobs.sql", text));
    }
    finish(command.args(["--pipeline", "debezium+routine-load"]).args(options))
}

#[test]
fn doctor_finds_nothing_in_a_right_file_however_it_is_saved() {
    let saved_on_windows = format!("\u{feff}-- Orders\r\n{}", RIGHT_FILE.replace('\n', "\r\n"));
    let lower_case = edit_right_file("CREATE ROUTINE LOAD", "create /* job */ routine load");

    for text in [RIGHT_FILE, &saved_on_windows, &lower_case] {
        assert_eq!(run_doctor(text).exits(0).stdout, "No problem found.\n");
    }
}

#[test]
fn doctor_names_each_mistake_with_its_fix() {
    const START: &str = r#""property.kafka_default_offsets" = "OFFSET_BEGINNING""#;
    for (old, new, exit_code, expected) in [
        (START, r#""kafka_group_id" = "g""#, 1, "`property.group.id`"),
        (START, r#""property.client.id" = "c""#, 1, "has no starting offset"),
        ("property.kafka_default", "kafka_default", 1, "accepts and ignores"),
        ("OFFSET_BEGINNING", "OFFSET_END", 0, "earlier rows are missing"),
        ("$.after.id", "$.data[0].id", 1, "but the first"),
        ("$.before.id", "$.after.id", 1, "no delete finds its row"),
        (r#", "$.after.paid""#, "", 1, "3 JSON paths for the 4 plain names"),
        ("coalesce(new_id, old_id)", "new_id", 1, "no delete finds its row"),
        ("operation = 'd'", "operation = 'D'", 1, "a delete's message has 'd'"),
        ("coalesce(new_id,", "coalesce(from_second(new_id),", 0, "before 1970"),
        (" WITH MERGE", "", 1, "need each other"),
        (r#"interval" = "2""#, r#"rows" = "5000""#, 1, "at least 200000"),
        ("max_batch_interval", "max_error_number", 0, "drops that many rows"),
        (r#"mode" = "true""#, r#"mode" = "false""#, 0, "becomes NULL"),
        (r#"num" = "3""#, r#"num" = "1""#, 0, "one dead BE stops all its loads"),
        ("SHOW ROUTINE LOAD", "SHOW LOAD", 1, "use `SHOW ROUTINE LOAD`"),
        ("DATETIME(3)", "DATETIME", 0, "without fractions (`paid`)"),
        ("UNIQUE KEY", "AGGREGATE KEY", 1, "no delete reaches it"),
    ] {
        let output = run_doctor(&edit_right_file(old, new));

        let report = &output.exits(exit_code).stdout;
        assert!(report.contains(expected), "{new}: {report}");
    }
}

#[test]
fn doctor_names_canals_envelope_and_lost_deletes() {
    let text = "CREATE ROUTINE LOAD sales.load_orders ON orders COLUMNS (id, total) PROPERTIES ('format' = 'json') \
                FROM KAFKA ('kafka_broker_list' = 'kafka.example:9092', 'kafka_topic' = 'canal_orders')";

    let output = run_doctor(text);

    for expected in ["`id` is the batch number", "rows that the source deletes stay"] {
        assert!(output.exits(1).stdout.contains(expected), "{}", output.stdout);
    }
}

#[test]
fn doctor_accepts_merged_topics_only_under_a_key_that_tells_them_apart() {
    let build_file = |origin_path: &str| {
        let first = edit_right_file("UNIQUE KEY(id)", "UNIQUE KEY(id, paid)").replace("$.after.paid", origin_path);
        let job = &first[first.find("CREATE ROUTINE").unwrap()..];
        format!("{first}{}", job.replace("shop.orders", "shop.old_orders"))
    };

    assert!(
        run_doctor(&build_file("$.source.db"))
            .stdout
            .contains("merges 2 topics")
    );
    assert_eq!(run_doctor(&build_file("$.source.table")).stdout, "No problem found.\n");
}

#[test]
fn a_users_file_is_rebound_and_each_difference_is_listed() {
    let output = preview_run(Some(RIGHT_FILE), &["--set", "routine-load.max_batch_interval=5"]);

    let text = format!("{}{}", output.exits(0).stdout, output.stderr);
    for expected in [
        "CREATE ROUTINE LOAD `cdcbench_run_sales`.`load_orders` ON `orders`",
        "'kafka_broker_list' = 'kafka.invalid:9092'",
        "'max_batch_interval' = '5'",
        "'replication_num' = '1'",
        "storage_policy of sales.orders",
        "statement on line 10",
    ] {
        assert!(text.contains(expected), "{expected}: {text}");
    }
    for forbidden in ["prod-kafka", "Sup3r", "'storage_policy'"] {
        assert!(!text.contains(forbidden), "{forbidden}: {text}");
    }
}

#[test]
fn what_cannot_run_as_written_is_rejected_with_the_reason() {
    for (old, new, expected) in [
        ("property.sasl.password", "kafka_group_id", "`property.group.id`"),
        (
            "property.kafka_default_offsets",
            "property.client.id",
            "starts at the end of its topic",
        ),
        ("prod.shop.orders", "orders", "say which rows must land where"),
        (
            r#""strict_mode" = "true""#,
            r#""timezone" = "Asia/Tokyo""#,
            "local-time-zone=Asia/Tokyo",
        ),
        ("UNIQUE KEY", "ENGINE = JDBC UNIQUE KEY", "only OLAP tables"),
    ] {
        let output = preview_run(Some(&edit_right_file(old, new)), &[]);
        assert!(output.exits(2).stderr.contains(expected), "{}", output.stderr);
    }
    for (setting, expected) in [
        (
            "routine-load.max_batch_intervall=5",
            "the nearest is `max_batch_interval`",
        ),
        ("routine-load.max_batch_rows=5", "at least 200000"),
        ("debezium.time.precision.mode=connect", "dates and times are counts"),
    ] {
        let output = preview_run(None, &["--set", setting]);
        assert!(output.exits(2).stderr.contains(expected), "{}", output.stderr);
    }
}

#[test]
fn only_the_capture_stages_default_configuration_is_changed_for_routine_load() {
    let directory = Folder::new();
    let connector = directory.write("connector.properties", "connector.class=MariaDbConnector\n");

    let default_output = preview_run(None, &[]);
    let users_output = preview_run(None, &["--config", connector.to_str().unwrap()]);

    assert!(
        default_output
            .exits(0)
            .stdout
            .contains(r#""decimal.handling.mode": "string""#)
    );
    assert!(users_output.exits(2).stderr.contains("`decimal.handling.mode=string`"));
}
