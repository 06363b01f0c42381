//! What a gate does not pass until `--acknowledge` names it.

use super::Finding;
use crate::Verdict;

pub(super) struct Change {
    /// As `--acknowledge` takes it.
    pub name: String,
    pub text: String,
}

impl Change {
    /// `verdict` applies unless `acknowledged` has the name.
    pub fn into_finding(self, verdict: Verdict, acknowledged: &[String]) -> Finding {
        let Self { name, text } = self;
        let is_acknowledged = acknowledged.iter().any(|argument| is_named_by(&name, argument));
        let (verdict, text) = match is_acknowledged {
            true => (Verdict::Pass, format!("{text}, as acknowledged")),
            false => (verdict, text),
        };
        Finding {
            name: name.clone(),
            verdict,
            text,
            acknowledgement: Some(name),
            advice: None,
        }
    }
}

/// A CI input reaches the gate without a shell, so it may still have the quotes of [`format_flag`].
pub(super) fn is_named_by(name: &str, argument: &str) -> bool {
    argument == name || argument == quote_argument(name)
}

/// The arguments that acknowledge `name`, ready to paste into a shell.
pub(super) fn format_flag(name: &str) -> String {
    let separator = if name.starts_with('-') { '=' } else { ' ' };
    format!("--acknowledge{separator}{}", quote_argument(name))
}

fn quote_argument(text: &str) -> String {
    let is_plain = text
        .chars()
        .all(|character| character.is_alphanumeric() || "-_.:,".contains(character));
    if is_plain {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
