//! YAML into typed values, with errors that give the place, the bad value and the nearest valid one.

use std::path::Path;

use cdcbench_pipeline_config::secret::may_contain_secret;
use serde::de::DeserializeOwned;
use serde_saphyr::{Budget, Error, Options};

use super::{BadInput, read_text};

const MAX_DEPTH: usize = 32;

pub fn read_yaml<T: DeserializeOwned>(path: &Path) -> Result<T, BadInput> {
    parse_yaml(&read_text(path)?, &path.display().to_string())
}

/// `origin` names the text in messages.
pub fn parse_yaml<T: DeserializeOwned>(text: &str, origin: &str) -> Result<T, BadInput> {
    let mut budget = Budget::default();
    budget.max_depth = MAX_DEPTH;
    let mut options = Options::default();
    options.budget = Some(budget);
    // A snippet could show a password on a neighbouring line.
    options.with_snippet = false;
    options.strict_booleans = true;
    options.coerce_quoted_scalars = true;
    // A key with nothing after it is an empty text, list or block.
    options.null_as_string = true;
    serde_saphyr::from_str_with_options(text, options).map_err(|error| explain(&error, text, origin))
}

fn explain(error: &Error, text: &str, origin: &str) -> BadInput {
    let cause = match error.original_error() {
        Error::SerdeUnknownField { field, expected, .. } => BadInput::unknown("key", field, expected.iter().copied()).0,
        Error::SerdeUnknownVariant { variant, expected, .. } => {
            BadInput::unknown("value", variant, expected.iter().copied()).0
        }
        Error::Message { msg, .. } => msg.clone(),
        _ => {
            let rendered = error.to_string();
            let cause = rendered
                .rsplit_once(" at line ")
                .map_or(rendered.as_str(), |(cause, _)| cause);
            match value_at(error, text) {
                Some(value) => format!("{cause}, at `{value}`"),
                None => cause.to_owned(),
            }
        }
    };
    match error.location() {
        _ if text.trim().is_empty() => BadInput(format!("{origin}: the file is empty")),
        Some(at) => {
            // Text that was copied from a web page has them, and they look like any other.
            let is_pasted = line_at(error, text).is_some_and(|line| line.contains('\u{a0}'));
            let hint = if is_pasted {
                "; this line has a no-break space where YAML needs a plain one"
            } else {
                ""
            };
            BadInput(format!("{origin}:{}:{}: {cause}{hint}", at.line(), at.column()))
        }
        None => BadInput(format!("{origin}: {cause}")),
    }
}

fn line_at<'a>(error: &Error, text: &'a str) -> Option<&'a str> {
    text.lines().nth((error.location()?.line() as usize).checked_sub(1)?)
}

/// The scalar that the error points at, unless its line may hold a secret.
fn value_at(error: &Error, text: &str) -> Option<String> {
    let (at, line) = (error.location()?, line_at(error, text)?);
    if may_contain_secret(line) || line.contains("://") {
        return None;
    }
    let rest = line.chars().skip((at.column() as usize).saturating_sub(1));
    let value: String = rest
        .take_while(|c| !matches!(c, ',' | '}' | ']' | '#'))
        .take(60)
        .collect();
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, serde::Deserialize, PartialEq)]
    #[serde(deny_unknown_fields)]
    struct Sample {
        rate: u32,
        password: Option<u32>,
    }

    fn message(text: &str) -> String {
        parse_yaml::<Sample>(text, "s.yaml").unwrap_err().0
    }

    #[test]
    fn an_unknown_key_gets_its_line_and_the_nearest_key() {
        assert!(message("\nrtae: 1").starts_with("s.yaml:2:1: unknown key `rtae`; the nearest is `rate`"));
    }

    #[test]
    fn a_bad_value_is_quoted_unless_it_is_a_secret() {
        assert!(message("rate: fast").contains("`fast`"));
        assert!(!message("rate: 1\npassword: hunter2").contains("hunter2"));
    }

    #[test]
    fn mistakes_that_cannot_be_seen_are_named() {
        assert!(message("rate:\u{a0}1").contains("no-break space"));
        assert_eq!(message("\n"), "s.yaml: the file is empty");
    }

    #[test]
    fn a_quoted_number_is_that_number() {
        assert_eq!(
            parse_yaml::<Sample>("rate: \"7\"", "s.yaml").unwrap(),
            Sample {
                rate: 7,
                password: None
            }
        );
    }

    #[test]
    fn deep_nesting_is_refused() {
        let text = format!("{}{}", "[".repeat(100), "]".repeat(100));
        assert!(
            parse_yaml::<serde_json::Value>(&text, "s.yaml")
                .unwrap_err()
                .0
                .to_lowercase()
                .contains("depth")
        );
    }
}
