//! Definitions of the preset tables. They have no defaults, which some pipelines cannot carry over.

use crate::engine::Engine;
use crate::scenario::{self, Preset};

pub fn columns(table: &scenario::Table, preset: Preset, engine: Engine) -> String {
    let datetime = engine.get_dialect().datetime_type;
    let long_text = engine.get_dialect().long_text_type;
    let rest = match preset {
        Preset::Orders => format!(
            "order_no VARCHAR(64), user_id BIGINT, amount DECIMAL(12,2), status INT, note VARCHAR(100), \
             create_time {datetime}"
        ),
        Preset::Narrow => "version BIGINT".into(),
        Preset::Document => format!("version BIGINT, body {long_text}"),
        Preset::Wide => {
            let types = ["BIGINT", "VARCHAR(20)", "DECIMAL(12,2)", "INT", datetime]
                .into_iter()
                .cycle();
            let columns = (1..table.columns.unwrap_or(50))
                .zip(types)
                .map(|(number, kind)| format!("c{number} {kind}"));
            columns.collect::<Vec<_>>().join(", ")
        }
    };
    format!("id BIGINT PRIMARY KEY, {rest}")
}
