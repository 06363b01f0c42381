//! Differences between the table patterns, routes and transforms of two runs.
//!
//! Where the runs show a difference's whole effect, `coverage` names that effect. Any other difference may affect tables,
//! columns or rows that the scenario lacks, and is named here.

use std::collections::{BTreeMap, BTreeSet};

use super::Difference;
use super::change::Change;
use super::coverage::{Aspect, Coverage};
use super::options::has_same_pattern_overrides;
use super::pattern::TablePattern;
use super::sql::{normalize_expression, normalize_projection};
use crate::history::{Rule, Semantics, Setup};

const SOURCE_TABLE: &str = "source-table";

#[derive(Default)]
pub(super) struct RuleReview {
    pub differences: Vec<Difference>,
    /// The differences whose whole effect the runs did not show.
    pub untested: Vec<Change>,
}

/// One option of all the rules of a section that have the same `source-table`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct RuleOption {
    section: Section,
    pattern: String,
    key: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Route,
    Transform,
}

struct RuleValue {
    text: String,
    normalized: String,
}

impl RuleReview {
    pub fn new(baseline: &Setup, candidate: &Setup, coverage: &Coverage) -> Self {
        let mut review = Self::default();
        for key in ["tables", "tables.exclude"] {
            review.compare_selection(key, baseline, candidate, coverage);
        }
        if let (Some(old), Some(new)) = (&baseline.semantics, &candidate.semantics) {
            let has_same_databases = has_same_pattern_overrides(baseline, candidate, "rules (");
            review.compare_options(old, new, has_same_databases.then_some(coverage));
            review.compare_order(Section::Transform, &old.transforms, &new.transforms);
            if new.route_mode == "FIRST_MATCH" {
                review.compare_order(Section::Route, &old.routes, &new.routes);
            }
        }
        review
    }

    fn add_difference(&mut self, difference: Difference, is_tested: bool) {
        if !is_tested {
            let text = format!("{}, and the runs do not show its whole effect", difference.describe());
            self.untested.push(Change {
                name: difference.name.clone(),
                text,
            });
        }
        self.differences.push(difference);
    }

    fn compare_selection(&mut self, key: &str, baseline: &Setup, candidate: &Setup, coverage: &Coverage) {
        let old_value = baseline.settings.get(key);
        let new_value = candidate.settings.get(key);
        let old_entries = TablePattern::parse_list(old_value.map_or("", String::as_str));
        let new_entries = TablePattern::parse_list(new_value.map_or("", String::as_str));
        if old_entries == new_entries {
            return;
        }
        // A run may replace the databases that a file names, so a misspelt one still selects tables.
        let has_same_databases = has_same_pattern_overrides(baseline, candidate, "tables (");
        let removed = old_entries.iter().filter(|entry| !new_entries.contains(entry));
        let added = new_entries.iter().filter(|entry| !old_entries.contains(entry));
        let has_effect = coverage.list_changed_sources(Aspect::Tables).next().is_some();
        let is_covered = removed.chain(added).all(|entry| coverage.covers_pattern(*entry));
        let is_tested = has_effect && has_same_databases && is_covered;
        let difference = Difference {
            name: key.to_owned(),
            baseline: old_value.cloned(),
            candidate: new_value.cloned(),
        };
        self.add_difference(difference, is_tested);
    }

    /// `coverage` is `None` if the runs cannot show the effect of any rule.
    fn compare_options(&mut self, baseline: &Semantics, candidate: &Semantics, coverage: Option<&Coverage>) {
        let old_values = list_rule_options(baseline);
        let new_values = list_rule_options(candidate);
        let mut changed: BTreeSet<_> = old_values.keys().chain(new_values.keys()).collect();
        changed.retain(|option| {
            let [old, new] = [&old_values, &new_values].map(|values| values.get(option).map(|value| &value.normalized));
            old != new
        });
        for option in &changed {
            let is_on_same_side = |other: &RuleOption| {
                [&old_values, &new_values]
                    .iter()
                    .any(|values| values.contains_key(option) && values.contains_key(other))
            };
            // An effect proves nothing about a rule if another changed rule could have caused it.
            let is_only_cause = |source: &str| {
                let mut rivals = changed.iter().filter(|other| other.pattern != option.pattern);
                !rivals.any(|other| {
                    other.get_aspect() == option.get_aspect() && is_on_same_side(other) && other.may_match(source)
                })
            };
            let is_tested = coverage.zip(option.get_aspect()).is_some_and(|(coverage, aspect)| {
                let mut changed_sources = coverage.list_changed_sources(aspect);
                let has_effect = changed_sources.any(|source| option.may_match(source) && is_only_cause(source));
                has_effect && option.is_covered_by(coverage)
            });
            let difference = Difference {
                name: format!("{}:{}:{}", option.section.get_name(), option.pattern, option.key),
                baseline: old_values.get(option).map(|value| value.text.clone()),
                candidate: new_values.get(option).map(|value| value.text.clone()),
            };
            self.add_difference(difference, is_tested);
        }
    }

    /// Only the first matching rule applies, so order matters between rules that could match one table.
    fn compare_order(&mut self, section: Section, baseline: &[Rule], candidate: &[Rule]) {
        let old_order: Vec<_> = baseline.iter().map(get_pattern).collect();
        let new_order: Vec<_> = candidate.iter().map(get_pattern).collect();
        let old_pairs = list_overlapping_pairs(&old_order);
        let new_pairs = list_overlapping_pairs(&new_order);
        if old_pairs
            .iter()
            .any(|&(first, second)| new_pairs.contains(&(second, first)))
        {
            let difference = Difference {
                name: format!("{}:order", section.get_name()),
                baseline: Some(old_order.join(", then ")),
                candidate: Some(new_order.join(", then ")),
            };
            self.add_difference(difference, false);
        }
    }
}

impl Section {
    fn get_name(self) -> &'static str {
        match self {
            Self::Route => "route",
            Self::Transform => "transform",
        }
    }
}

impl RuleOption {
    /// `None` for an option whose effect no check records.
    fn get_aspect(&self) -> Option<Aspect> {
        match (self.section, self.key.as_str()) {
            (Section::Route, _) => Some(Aspect::Tables),
            (Section::Transform, "projection") => Some(Aspect::Columns),
            (Section::Transform, "filter") => Some(Aspect::Rows),
            (Section::Transform, "primary-keys") => Some(Aspect::Key),
            (Section::Transform, _) => None,
        }
    }

    fn is_covered_by(&self, coverage: &Coverage) -> bool {
        TablePattern::parse_list(&self.pattern)
            .into_iter()
            .all(|entry| coverage.covers_pattern(entry))
    }

    fn may_match(&self, source: &str) -> bool {
        TablePattern::parse_list(&self.pattern)
            .iter()
            .any(|entry| entry.may_match(source))
    }
}

fn get_pattern(rule: &Rule) -> String {
    TablePattern::normalize_list(rule.get(SOURCE_TABLE).map_or("", String::as_str))
}

/// Each two different patterns that could match one table, in the order of their first rules.
fn list_overlapping_pairs(patterns: &[String]) -> BTreeSet<(&String, &String)> {
    let mut earlier_patterns: Vec<&String> = Vec::new();
    let mut pairs = BTreeSet::new();
    for pattern in patterns {
        if earlier_patterns.contains(&pattern) {
            continue;
        }
        let entries = TablePattern::parse_list(pattern);
        for &earlier in &earlier_patterns {
            let mut earlier_entries = TablePattern::parse_list(earlier).into_iter();
            if earlier_entries.any(|other| entries.iter().any(|entry| entry.may_overlap(other))) {
                pairs.insert((earlier, pattern));
            }
        }
        earlier_patterns.push(pattern);
    }
    pairs
}

/// Every option that has more than its default.
fn list_rule_options(semantics: &Semantics) -> BTreeMap<RuleOption, RuleValue> {
    let mut options = BTreeMap::new();
    let mut routes = semantics.routes.clone();
    if semantics.route_mode != "FIRST_MATCH" {
        routes.sort();
    }
    for (section, rules) in [(Section::Route, &routes), (Section::Transform, &semantics.transforms)] {
        for rule in rules {
            let pattern = get_pattern(rule);
            let siblings: Vec<_> = rules.iter().filter(|other| get_pattern(other) == pattern).collect();
            for key in rule.keys().filter(|key| *key != SOURCE_TABLE) {
                let texts: Vec<_> = siblings
                    .iter()
                    .map(|rule| rule.get(key).map_or("", String::as_str))
                    .collect();
                let normalized: Vec<_> = texts.iter().map(|text| normalize_option(key, text)).collect();
                if normalized.iter().any(|value| !value.is_empty()) {
                    let option = RuleOption {
                        section,
                        pattern: pattern.clone(),
                        key: key.clone(),
                    };
                    options.insert(
                        option,
                        RuleValue {
                            text: texts.join("; "),
                            normalized: normalized.join("; "),
                        },
                    );
                }
            }
        }
    }
    add_shadowing_transforms(&mut options, &semantics.transforms);
    options
}

/// A transform with only defaults still exempts its tables from later transforms, so its pattern is compared too.
fn add_shadowing_transforms(options: &mut BTreeMap<RuleOption, RuleValue>, transforms: &[Rule]) {
    let transform_options = options.keys().filter(|option| option.section == Section::Transform);
    let effective_patterns: BTreeSet<_> = transform_options.map(|option| option.pattern.clone()).collect();
    let patterns: Vec<_> = transforms.iter().map(get_pattern).collect();
    for (earlier, later) in list_overlapping_pairs(&patterns) {
        if !effective_patterns.contains(earlier) && effective_patterns.contains(later) {
            let option = RuleOption {
                section: Section::Transform,
                pattern: earlier.clone(),
                key: "projection".into(),
            };
            options.insert(
                option,
                RuleValue {
                    text: "*".into(),
                    normalized: "*".into(),
                },
            );
        }
    }
}

/// Empty for the default.
fn normalize_option(key: &str, text: &str) -> String {
    match key {
        "projection" => Some(normalize_projection(text))
            .filter(|items| items != "*")
            .unwrap_or_default(),
        "filter" | "primary-keys" | "partition-keys" => normalize_expression(text),
        "primary-keys-are-unique" if text == "false" => String::new(),
        "converter-after-transform" => text.trim().to_lowercase(),
        "table-options" => {
            let options: BTreeSet<_> = text.split(',').map(str::trim).collect();
            Vec::from_iter(options).join(",")
        }
        _ => text.trim().to_owned(),
    }
}
