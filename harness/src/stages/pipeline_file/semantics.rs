//! Reads what a pipeline file means to the tool whose defaults it has been given.

use std::collections::BTreeSet;

use cdcbench_pipeline_config::secret::redact;
use cdcbench_pipeline_config::units::split_items;
use cdcbench_reports::history::{DeleteHandling, Rule, SchemaChangeBehavior, SchemaChangeHandling, Semantics};
use serde::Serialize;
use serde_json::Value;

use super::Document;
use super::document::text;

/// What `lenient` skips unless the sink has `exclude.schema.changes`.
pub const LENIENT_EXCLUSIONS: &str = "drop.table,truncate.table";

impl Document {
    pub fn read_semantics(&self) -> Semantics {
        let transforms = list_rules(self.file.transform.as_deref());
        Semantics {
            time_zone: self
                .get_effective("local-time-zone")
                .unwrap_or("UTC".into())
                .trim()
                .to_owned(),
            deletes: self.read_delete_handling(&transforms),
            schema_changes: self.read_schema_change_handling(),
            route_mode: self.get_effective("route-mode").unwrap_or("ALL_MATCH".into()),
            routes: list_rules(self.file.route.as_deref()),
            transforms,
        }
    }

    /// Whether it asks for each table to have one of its own in the target, which follows every schema change.
    pub fn mirrors_schema(&self) -> bool {
        let SchemaChangeHandling {
            behavior,
            included,
            excluded,
            ..
        } = self.read_schema_change_handling();
        let follows_every_change =
            behavior == Some(SchemaChangeBehavior::Evolve) && included.is_empty() && excluded.is_empty();
        // A table that shards share keeps every column that any of them ever had.
        let has_routes = self.file.route.as_ref().is_some_and(|routes| !routes.is_empty());
        let may_merge = has_routes || self.get("sink.shard-name").is_some();
        follows_every_change && !may_merge
    }

    fn read_delete_handling(&self, transforms: &[Rule]) -> DeleteHandling {
        let has_soft_delete = |rule: &Rule| {
            rule.get("converter-after-transform")
                .is_some_and(|name| name.to_uppercase().starts_with("SOFT"))
        };
        if self.has_effective_value("sink.enable-delete", "false") {
            DeleteHandling::Ignored
        } else if transforms.iter().any(has_soft_delete) {
            DeleteHandling::Soft
        } else {
            DeleteHandling::Applied
        }
    }

    fn read_schema_change_handling(&self) -> SchemaChangeHandling {
        if self.has_effective_value("schema-change.enabled", "false") {
            return SchemaChangeHandling {
                behavior: Some(SchemaChangeBehavior::Ignore),
                is_explicit: true,
                ..Default::default()
            };
        }
        let behavior = SchemaChangeBehavior::ALL
            .into_iter()
            .find(|behavior| self.has_effective_value("schema.change.behavior", behavior.get_name()));
        let default_exclusions = if behavior == Some(SchemaChangeBehavior::Lenient) {
            LENIENT_EXCLUSIONS
        } else {
            ""
        };
        SchemaChangeHandling {
            behavior,
            is_explicit: self.get("schema.change.behavior").is_some(),
            included: self.read_change_kinds("include.schema.changes", ""),
            excluded: self.read_change_kinds("exclude.schema.changes", default_exclusions),
        }
    }

    fn read_change_kinds(&self, key: &str, default: &str) -> BTreeSet<String> {
        let list = match self.file.sink.get(key) {
            Some(Value::Array(items)) => items.iter().map(text).collect::<Vec<_>>().join(","),
            _ => self.get_effective(key).unwrap_or(default.into()),
        };
        split_items(&list).map(str::to_lowercase).collect()
    }
}

fn list_rules<T: Serialize>(rules: Option<&[T]>) -> Vec<Rule> {
    let convert_rule = |rule: &T| {
        let rule = serde_json::to_value(rule).expect("a rule is plain JSON");
        let options = rule
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| *key != "description");
        options
            .map(|(key, value)| (key.clone(), redact(text(value).trim())))
            .collect()
    };
    rules.unwrap_or_default().iter().map(convert_rule).collect()
}
