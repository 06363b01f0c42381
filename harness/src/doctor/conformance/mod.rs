//! Small cases of Doris's wire behaviour, run against whichever target is given.
//!
//! They state what the stand-in and the replicator assume. Where real Doris fails one, Doris is right.

mod case;
mod check;
mod client;

use std::fmt;

use anyhow::{Context, Result};
use cdcbench_reports::history::Target;

use crate::engine::{AccountPurpose, Doris};
use case::Case;
pub use client::{Client, OpenLoad, Reply};

/// How doris-sim words a refusal of something that Doris can do.
const NOT_IMPLEMENTED: &str = "is not implemented in doris-sim";

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Passed,
    /// With the step, and what differed.
    Failed(String),
    NotImplemented,
    /// The case is about these releases, and the target is another.
    Needs(String),
}

#[derive(Debug)]
pub struct Report {
    pub target: Target,
    pub version: String,
    /// Each case's name, and how it went.
    pub cases: Vec<(String, Outcome)>,
}

impl Report {
    pub fn passed(&self) -> bool {
        !self
            .cases
            .iter()
            .any(|(_, outcome)| matches!(outcome, Outcome::Failed(_)))
    }
}

impl Outcome {
    fn word(&self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed(_) => "FAILED",
            Self::NotImplemented => "not implemented",
            Self::Needs(_) => "not run",
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "Conformance of {} ({})", self.target, self.version)?;
        let mut totals = indexmap::IndexMap::<_, usize>::new();
        for (name, outcome) in &self.cases {
            *totals.entry(outcome.word()).or_default() += 1;
            writeln!(f, "  {:<16} {name}", outcome.word())?;
            match outcome {
                Outcome::Failed(difference) => writeln!(f, "  {:<16}   {difference}", "")?,
                Outcome::Needs(release) => writeln!(f, "  {:<16}   needs Doris {release}", "")?,
                Outcome::Passed | Outcome::NotImplemented => {}
            }
        }
        let totals: Vec<_> = totals.iter().map(|(word, count)| format!("{count} {word}")).collect();
        writeln!(f, "{} cases: {}", self.cases.len(), totals.join(", "))
    }
}

/// Runs every case, each in a new database that is dropped after it. Its name holds `run_id`, so that the run's
/// clean-up finds it after an interrupt.
/// Fails only if the target cannot be used at all.
pub async fn run(doris: &Doris, run_id: &str) -> Result<Report> {
    run_cases(doris, run_id, case::built_in()?).await
}

/// As [`run`], for the cases that an FE decides alone. The BE need only take part in transactions.
pub async fn run_on_frontend(doris: &Doris, run_id: &str) -> Result<Report> {
    let mut cases = case::built_in()?;
    cases.retain(|case| !case.needs_rows());
    run_cases(doris, run_id, cases).await
}

/// As [`run`], for the cases in this YAML text.
pub async fn run_text(doris: &Doris, run_id: &str, yaml: &str) -> Result<Report> {
    run_cases(doris, run_id, crate::input::parse_yaml(yaml, "cases")?).await
}

async fn run_cases(doris: &Doris, run_id: &str, cases: Vec<Case>) -> Result<Report> {
    let (target, version) = doris.identify().await?;
    let mut outcomes = Vec::new();
    for case in cases {
        let outcome = match find_unmet_bound(&version, case.since.as_deref(), case.until.as_deref()) {
            Some(bound) => Outcome::Needs(bound),
            None => run_case(doris, run_id, target, &case).await?,
        };
        outcomes.push((case.name, outcome));
    }
    Ok(Report {
        target,
        version,
        cases: outcomes,
    })
}

async fn run_case(doris: &Doris, run_id: &str, target: Target, case: &Case) -> Result<Outcome> {
    let suffix = case
        .database
        .as_ref()
        .map(|name| format!("_{name}"))
        .unwrap_or_default();
    let run_name = format!("cdcbench_{run_id}");
    let client = Client::create(doris, &format!("{run_name}{suffix}")).await?;
    // The run's cleanup knows this name, so an interrupt leaves no account behind.
    let user = AccountPurpose::Pipeline.format_user(&run_name);
    let checked = check::case(&client, case, &user).await;
    if case.creates_account() {
        doris
            .drop_account(&user)
            .await
            .with_context(|| format!("cannot drop the account {user}"))?;
    }
    client
        .drop_database()
        .await
        .with_context(|| format!("cannot drop the database {}", client.database))?;
    Ok(match checked.map_err(|error| format!("{error:#}")) {
        Ok(()) => Outcome::Passed,
        Err(difference) if target == Target::DorisSim && case.waits && difference.contains(NOT_IMPLEMENTED) => {
            Outcome::NotImplemented
        }
        Err(difference) => Outcome::Failed(difference),
    })
}

/// A version that names no release, as the stand-in's does not, is held to every case.
fn find_unmet_bound(version: &str, since: Option<&str>, until: Option<&str>) -> Option<String> {
    let release = parse_release(version.trim_start_matches("doris-"))?;
    if let Some(since) = since.filter(|since| Some(release) < parse_release(since)) {
        return Some(format!("{since} or later"));
    }
    until
        .filter(|until| Some(release) >= parse_release(until))
        .map(|until| format!("before {until}"))
}

/// The major and minor version at the start of `text`.
fn parse_release(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_release_outside_its_bounds_is_excused_from_a_case() {
        let find_bound = |version| find_unmet_bound(version, Some("3.1"), Some("4.0"));
        assert_eq!(
            find_bound("doris-2.1.7-rc03-443e87e203").as_deref(),
            Some("3.1 or later")
        );
        assert_eq!(find_bound("doris-3.1.0-rc02-443e87e203"), None);
        assert_eq!(find_bound("doris-4.0.0-rc01-443e87e203").as_deref(), Some("before 4.0"));
        assert_eq!(find_bound("doris-sim-0.1.0"), None);
    }

    #[test]
    fn a_case_needs_rows_if_it_reads_a_table_or_checks_how_a_body_is_parsed() {
        let needs_rows = |step: &str| {
            let case: Case = crate::input::parse_yaml(&format!("{{name: case, steps: [{step}]}}"), "case").unwrap();
            case.needs_rows()
        };
        for step in [
            "rows: []",
            "load: {csv: [], counts: [0, 0, 0]}",
            "load: {csv: [], fails: filtered}",
            "await: {query: select id from t, column: id, is: 1}",
            "sql: {run: DELETE FROM t WHERE id = 1}",
        ] {
            assert!(needs_rows(step), "{step}");
        }
        for step in [
            "load: {csv: []}",
            "sql: {run: SHOW PARTITIONS FROM t}",
            "http_query: {run: SELECT 1}",
        ] {
            assert!(!needs_rows(step), "{step}");
        }
    }
}
