//! The settings that every batch tool has.

use std::time::Duration;

use clap::ValueEnum;

use crate::input::{BadInput, Span};
use crate::stages::adapter::Settings;

const INTERVAL: &str = "interval";
const REFRESH: &str = "refresh";
const SCHEMA: &str = "schema";
const DEFAULT_INTERVAL: Duration = Duration::from_secs(10);
const MIN_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub struct ScheduleOptions {
    /// From the start of one pass to the start of the next, unless the pass takes longer.
    pub interval: Duration,
    pub refresh_mode: RefreshMode,
    /// Whether each pass is generated from the source's current tables and columns.
    pub follows_schema: bool,
}

/// How a pass replaces a table's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum RefreshMode {
    /// It loads a staging table, which then replaces the table atomically.
    Swap,
    /// It loads the table itself, so deleted rows stay.
    Upsert,
    /// It empties the table and loads it, which readers see.
    Truncate,
}

impl RefreshMode {
    fn get_name(self) -> &'static str {
        match self {
            Self::Swap => "swap",
            Self::Upsert => "upsert",
            Self::Truncate => "truncate",
        }
    }
}

impl ScheduleOptions {
    /// A user's file decides for itself how tables are refreshed, and which columns are copied.
    pub fn list_names(has_file: bool) -> &'static [&'static str] {
        if has_file {
            &[INTERVAL]
        } else {
            &[INTERVAL, REFRESH, SCHEMA]
        }
    }

    /// Returns false if `name` is no setting of the schedule.
    pub fn check_setting(tool_name: &str, name: &str, value: &str, has_file: bool) -> Result<bool, BadInput> {
        if !Self::list_names(false).contains(&name) {
            return Ok(false);
        }
        let requested = Settings::from([(name.to_owned(), value.to_owned())]);
        Self::parse(tool_name, &requested, has_file).map(|_| true)
    }

    /// Ignores the settings in `requested` that are the tool's own.
    pub fn parse(tool_name: &str, requested: &Settings, has_file: bool) -> Result<Self, BadInput> {
        let reject = |name: &str, reason: &str| {
            let value = &requested[name];
            BadInput(format!("`{tool_name}.{name}: {value}` is not valid: {reason}"))
        };
        if has_file && let Some(name) = [REFRESH, SCHEMA].into_iter().find(|name| requested.contains_key(*name)) {
            return Err(reject(name, "the file that --config names decides that"));
        }

        let interval = match requested.get(INTERVAL) {
            Some(text) => text.parse::<Span>().map_err(|error| reject(INTERVAL, &error.0))?.0,
            None => DEFAULT_INTERVAL,
        };
        if interval < MIN_INTERVAL {
            return Err(reject(INTERVAL, &format!("the minimum is {}", Span(MIN_INTERVAL))));
        }
        let refresh_mode = match requested.get(REFRESH) {
            Some(text) => RefreshMode::from_str(text, true).ok(),
            None => Some(RefreshMode::Swap),
        };
        let refresh_mode = refresh_mode.ok_or_else(|| reject(REFRESH, "give `swap`, `upsert` or `truncate`"))?;
        let can_follow_schema = !has_file && refresh_mode == RefreshMode::Swap;
        let follows_schema = match requested.get(SCHEMA).map(|text| text.to_lowercase()).as_deref() {
            None => can_follow_schema,
            Some("fixed") => false,
            Some("follow") if can_follow_schema => true,
            Some("follow") => return Err(reject(SCHEMA, &format!("it needs `{tool_name}.{REFRESH}: swap`"))),
            Some(_) => return Err(reject(SCHEMA, "give `follow` or `fixed`")),
        };
        Ok(Self {
            interval,
            refresh_mode,
            follows_schema,
        })
    }

    /// The effective settings, by the key that `--set` takes. Empty if `requested` is not valid.
    pub fn list_settings(tool_name: &str, requested: &Settings, has_file: bool) -> Settings {
        let Ok(options) = Self::parse(tool_name, requested, has_file) else {
            return Settings::new();
        };
        let schema = if options.follows_schema { "follow" } else { "fixed" };
        let settings = [
            (INTERVAL, Span(options.interval).to_string()),
            (REFRESH, options.refresh_mode.get_name().to_owned()),
            (SCHEMA, schema.to_owned()),
        ];
        settings
            .into_iter()
            .filter(|(name, _)| Self::list_names(has_file).contains(name))
            .map(|(name, value)| (format!("{tool_name}.{name}"), value))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(settings: &[(&str, &str)], has_file: bool) -> Result<ScheduleOptions, BadInput> {
        let to_entry = |(name, value): &(&str, &str)| (name.to_string(), value.to_string());
        ScheduleOptions::parse("tool", &settings.iter().map(to_entry).collect(), has_file)
    }

    #[test]
    fn only_a_generated_swap_follows_the_schema() {
        assert!(parse(&[], false).unwrap().follows_schema);
        assert!(!parse(&[], true).unwrap().follows_schema);
        assert!(!parse(&[(REFRESH, "upsert")], false).unwrap().follows_schema);
    }

    #[test]
    fn a_setting_that_would_have_no_effect_is_rejected() {
        assert!(parse(&[(REFRESH, "truncate"), (SCHEMA, "follow")], false).is_err());
        assert!(parse(&[(REFRESH, "swap")], true).is_err());
        assert!(parse(&[(INTERVAL, "0s")], false).is_err());
    }
}
