//! Turns a pipeline file's keys into the checker's typed rules. The checker parses the patterns and expressions itself.

use cdcbench_checker::{
    Engine, Filter, Plan, Projection, Route, RouteMode, Rules, Selector, SinkTemplate, SourcePattern, Transform,
};
use cdcbench_pipeline_config::Reader;
use cdcbench_pipeline_config::keys::Connector;
use cdcbench_pipeline_config::units::{parse_choice, parse_flag, split_items};
use cdcbench_pipeline_config::variables::read_environment;
use serde_json::Value;

use super::option_block::{OptionBlock, OptionBlocks, parse_text};
use crate::input::BadInput;

const ROUTE_MODES: [(&str, RouteMode); 2] = [
    ("ALL_MATCH", RouteMode::AllMatches),
    ("FIRST_MATCH", RouteMode::FirstMatch),
];

type ParseSelector = fn(&str) -> Result<Selector, String>;

/// What the file selects, transforms and routes. Its hosts are not read.
pub fn read_plan(document: &Value) -> Result<Plan, BadInput> {
    read_rules(document).map(Plan::from_rules)
}

pub fn read_rules(document: &Value) -> Result<Rules, BadInput> {
    let reader = Reader::new(&read_environment);
    let OptionBlocks {
        source,
        sink,
        pipeline,
        routes,
        transforms,
    } = OptionBlocks::split(&reader, document)?;
    let engine = read_engine(&source)?;
    let parse_selector: ParseSelector = match engine {
        Engine::MySql => Selector::parse_for_mysql,
        _ => Selector::parse,
    };

    let mut rules = Rules::new(source.parse_required("tables", parse_selector)?);
    if engine == Engine::Postgres {
        let database = source.parse_required("tables", |_| rules.tables.get_postgres_database())?;
        rules.postgres_database = Some(database);
    }
    rules.excluded_tables = source
        .parse_optional("tables.exclude", parse_selector)?
        .unwrap_or_default();
    rules.ids_include_database = source.parse_optional("table-id.include-database", parse_flag)? == Some(true);
    for block in &routes {
        rules.routes.push(read_route(block)?);
    }
    let route_mode = pipeline.parse_optional("route-mode", |text| parse_choice(text, &ROUTE_MODES))?;
    rules.route_mode = route_mode.unwrap_or_default();
    for block in &transforms {
        rules.transforms.push(read_transform(block, parse_selector)?);
    }
    rules.shard_name = sink.parse_optional("sink.shard-name", parse_text)?;
    rules.ignores_deletes = sink.parse_optional("sink.enable-delete", parse_flag)? == Some(false);
    rules.zone = pipeline.parse_optional("local-time-zone", str::parse)?;
    Ok(rules)
}

pub(super) fn read_engine(source: &OptionBlock<'_>) -> Result<Engine, BadInput> {
    match source.parse_required("type", Connector::parse)? {
        Connector::Mysql => Ok(Engine::MySql),
        Connector::Postgres => Ok(Engine::Postgres),
        Connector::Kafka => Err(BadInput::new(
            "the rows are compared with a database, but this file's source has type `kafka`; give a copy whose \
             `source` names the database",
        )),
    }
}

fn read_route(block: &OptionBlock<'_>) -> Result<Route, BadInput> {
    let source = block.parse_required("source-table", SourcePattern::parse)?;
    let replace_symbol = block.parse_optional("replace-symbol", parse_text)?;
    let sink = block.parse_required("sink-table", |text| {
        SinkTemplate::parse(text, replace_symbol.as_deref())
    })?;
    Ok(Route { source, sink })
}

fn read_transform(block: &OptionBlock<'_>, parse_selector: ParseSelector) -> Result<Transform, BadInput> {
    let parse_converter = |text: &str| parse_choice(text, &[("SOFT_DELETE", ())]);
    let split_column_names = |text: String| {
        split_items(&text)
            .map(|name| name.trim_matches('`').to_owned())
            .collect()
    };
    Ok(Transform {
        tables: block.parse_required("source-table", parse_selector)?,
        projection: block
            .parse_optional("projection", Projection::parse)?
            .unwrap_or_default(),
        filter: block.parse_optional("filter", Filter::parse)?,
        primary_keys: block
            .parse_optional("primary-keys", parse_text)?
            .map(split_column_names),
        soft_delete: block
            .parse_optional("converter-after-transform", parse_converter)?
            .is_some(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn get_error(tables: &str, mut document: Value) -> String {
        document["source"] = json!({"type": "mysql", "tables": tables});
        read_plan(&document).err().unwrap().to_string()
    }

    #[test]
    fn an_error_names_its_block_and_key() {
        let build_transform = |key: &str, text: &str| json!({"transform": [{"source-table": "a.b", key: text}]});
        let unknown_zone = json!({"pipeline": {"local-time-zone": "Mars"}});

        assert!(get_error("shop.*", json!({})).contains(r"`shop.\.*`"));
        assert!(
            get_error("a.b", build_transform("filter", "id > 1; DROP TABLE b")).starts_with("transform 1: `filter")
        );
        assert!(get_error("a.b", build_transform("projection", "id + 1")).contains("needs a name"));
        assert!(get_error("a.b", unknown_zone).contains("not a time zone"));
    }
}
