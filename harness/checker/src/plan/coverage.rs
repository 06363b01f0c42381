//! Which of a plan's rules match nothing, and which target tables it could feed.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Serialize, Serializer};

use super::{Plan, Rules, SYSTEM_DATABASES};
use crate::TableName;
use crate::escape::abbreviate;

const DORIS_INTERNAL_DATABASE: &str = "__internal_schema";

/// A route or a transform that applies to no source table. It is displayed and serialized as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnusedRule {
    pub kind: RuleKind,
    /// Among the plan's rules of that kind.
    pub index: usize,
    pub is_of_earlier_stage: bool,
    pattern: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleKind {
    Route,
    Transform,
}

impl fmt::Display for UnusedRule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let section = match self.kind {
            RuleKind::Route => "route",
            RuleKind::Transform => "transform",
        };
        write!(
            formatter,
            "{section} {} (`{}`) applies to no table",
            self.index + 1,
            abbreviate(&self.pattern)
        )
    }
}

impl Serialize for UnusedRule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Plan {
    /// The entries of `tables`, as written, that match none of `source_tables`.
    pub fn find_unmatched_entries(&self, source_tables: &[TableName]) -> Vec<String> {
        let mut entries = Vec::new();
        if let Some(rules) = &self.earlier_rules {
            entries = rules.tables.find_unmatched_entries(source_tables);
        }
        if let Some(rules) = self.get_rules() {
            let mut own_entries = rules
                .tables
                .find_unmatched_entries(&self.list_all_inputs(source_tables));
            own_entries.retain(|entry| !entries.contains(entry));
            entries.extend(own_entries);
        }
        entries
    }

    /// The routes and transforms that apply to none of `source_tables`.
    pub fn find_unused_rules(&self, source_tables: &[TableName]) -> Vec<UnusedRule> {
        let mut unused_rules = Vec::new();
        if let Some(rules) = &self.earlier_rules {
            unused_rules.extend(rules.find_unused(source_tables).into_iter().map(|rule| UnusedRule {
                is_of_earlier_stage: true,
                ..rule
            }));
        }
        if let Some(rules) = self.get_rules() {
            unused_rules.extend(rules.find_unused(&self.list_all_inputs(source_tables)));
        }
        unused_rules
    }

    fn list_all_inputs(&self, source_tables: &[TableName]) -> Vec<TableName> {
        source_tables.iter().flat_map(|table| self.list_inputs(table)).collect()
    }

    pub(crate) fn selects_any(&self, source_tables: &[TableName]) -> bool {
        source_tables.iter().any(|table| !self.list_mappings(table).is_empty())
    }

    /// Whether the pipeline could feed a table in this schema of the target.
    pub(crate) fn could_feed_schema(&self, schema: &str) -> bool {
        let Some(rules) = self.get_rules() else {
            return false;
        };
        let is_system_schema = SYSTEM_DATABASES.contains(&schema) || schema == DORIS_INTERNAL_DATABASE;
        let is_routed_to = rules.routes.iter().any(|route| route.sink.schema.can_produce(schema));
        !is_system_schema && (is_routed_to || rules.tables.matches_schema(schema))
    }

    /// Whether a source table beside `source_tables` could feed `target`.
    pub(crate) fn could_feed(&self, target: &TableName, source_tables: &[TableName]) -> bool {
        let Some(rules) = self.get_rules() else {
            return true;
        };
        let inputs = self.list_all_inputs(source_tables);
        rules.list_targets(target).contains(target)
            || (0..rules.routes.len()).any(|index| rules.could_route_to(index, target, &inputs))
    }
}

impl Rules {
    fn find_unused(&self, source_tables: &[TableName]) -> Vec<UnusedRule> {
        let mut used_routes = BTreeSet::new();
        let mut used_transforms = BTreeSet::new();
        for table in source_tables.iter().filter(|table| self.selects(table)) {
            used_routes.extend(self.apply_routes(table).into_iter().map(|(index, _)| index));
            used_transforms.extend(self.find_transform_index(table));
        }
        let mut unused_rules = Vec::new();
        for (index, route) in self.routes.iter().enumerate() {
            if !used_routes.contains(&index) {
                unused_rules.push(UnusedRule {
                    kind: RuleKind::Route,
                    index,
                    is_of_earlier_stage: false,
                    pattern: route.source.text.clone(),
                });
            }
        }
        for (index, transform) in self.transforms.iter().enumerate() {
            if !used_transforms.contains(&index) {
                unused_rules.push(UnusedRule {
                    kind: RuleKind::Transform,
                    index,
                    is_of_earlier_stage: false,
                    pattern: transform.tables.to_string(),
                });
            }
        }
        unused_rules
    }

    /// A pattern cannot be inverted in general, so the answer is yes unless the source table's name can be worked out.
    fn could_route_to(&self, route_index: usize, target: &TableName, source_tables: &[TableName]) -> bool {
        let sink = &self.routes[route_index].sink;
        if !sink.schema.can_produce(&target.schema) || !sink.table.can_produce(&target.name) {
            return false;
        }
        let Some(source_name) = sink.table.find_source_name(&target.name) else {
            return true;
        };
        let is_routed = |table: &&TableName| self.apply_routes(table).iter().any(|(index, _)| *index == route_index);
        let schemas: BTreeSet<_> = source_tables
            .iter()
            .filter(is_routed)
            .map(|table| &table.schema)
            .collect();
        let feeds_target = |schema: &&String| {
            self.list_targets(&TableName::new(*schema, source_name))
                .contains(target)
        };
        schemas.is_empty() || schemas.iter().any(feeds_target)
    }
}
