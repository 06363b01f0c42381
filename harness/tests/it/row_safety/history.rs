//! Rejected versions of rows that the pipeline file asks to keep after their deletion.

use super::{
    CORRECTION_ADVICE, DEAD_LETTER_ADVICE, DEAD_LETTER_FILE, LONG_TEXT, LOW_STRING_LIMIT, STRING_LIMIT_ADVICE,
    TEXT_TABLE, format_transform, read_dead_letters, start_pipeline,
};
use crate::support::SourceKind;

const NO_DELETES: &str = "sink.enable-delete: false";

#[tokio::test]
async fn with_deletes_disabled_only_a_corrected_version_is_skipped() {
    let sink_options = format!("{NO_DELETES}\n{LOW_STRING_LIMIT}");
    let mut fixture = start_pipeline(SourceKind::Mariadb, "rows_no_deletes", TEXT_TABLE, &sink_options, "").await;
    fixture.stop().await;
    fixture
        .execute_on_source(&format!(
            "UPDATE t SET v = '{LONG_TEXT}'; UPDATE t SET v = 'b';
             INSERT INTO t VALUES (2, '{LONG_TEXT}'); DELETE FROM t WHERE id = 2"
        ))
        .await;
    fixture.start(&[]);
    let message = fixture
        .expect_stop(&["id=\"2\"", "asks to keep this version", STRING_LIMIT_ADVICE])
        .await;
    assert!(!message.contains(CORRECTION_ADVICE), "{message}");

    fixture.configure("", NO_DELETES, "");
    fixture.start(&[]);
    fixture.wait_for_rows(&format!("1,b 2,{LONG_TEXT}")).await;
}

#[tokio::test]
async fn a_soft_delete_of_a_rejected_version_stops_until_it_is_set_aside() {
    let rule =
        format_transform("projection: 'id, v, __data_event_type__ AS op', converter-after-transform: SOFT_DELETE");
    let mut fixture = start_pipeline(SourceKind::Mariadb, "rows_soft", TEXT_TABLE, LOW_STRING_LIMIT, &rule).await;
    fixture.stop().await;
    fixture
        .execute_on_source(&format!(
            "UPDATE t SET v = '{LONG_TEXT}'; UPDATE t SET v = 'b';
             INSERT INTO t VALUES (2, '{LONG_TEXT}'); DELETE FROM t"
        ))
        .await;
    fixture.start(&[]);
    let message = fixture
        .expect_stop(&["id=\"2\"", "asks to keep this version", DEAD_LETTER_ADVICE])
        .await;
    assert!(!message.contains(CORRECTION_ADVICE), "{message}");

    fixture.configure("", &format!("{LOW_STRING_LIMIT}\n{DEAD_LETTER_FILE}"), &rule);
    fixture.start(&[]);
    fixture.execute_on_source("INSERT INTO t VALUES (3, 'c')").await;
    fixture.wait_for_rows("1,b,-D 3,c,+I").await;
    let last_letter = read_dead_letters(&fixture).pop().unwrap();
    assert_eq!(
        last_letter["row"],
        serde_json::json!({"id": "2", "v": LONG_TEXT, "op": "-D"})
    );
}
