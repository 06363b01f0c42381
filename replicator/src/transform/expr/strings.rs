//! Functions of text.

use fancy_regex::Regex;

use super::cast;
use super::node::{Code, Compiled, Gap, Node, code, nullable};
use crate::model::ColumnType;

fn rewrite(text: &Node, write: impl Fn(&str, &mut String) -> Result<(), Gap> + Send + Sync + 'static) -> Compiled {
    let text = text.text()?;
    Ok(Node::Text(code(move |frame| {
        let piece = text(frame)?;
        frame.build(|all, out| write(&all[piece], out))
    })))
}

pub fn upper(text: &Node) -> Compiled {
    rewrite(text, |text, out| {
        out.extend(text.chars().flat_map(char::to_uppercase));
        Ok(())
    })
}

pub fn lower(text: &Node) -> Compiled {
    rewrite(text, |text, out| {
        // The one letter whose small form depends on its neighbours.
        if text.contains('Σ') {
            out.push_str(&text.to_lowercase());
        } else {
            out.extend(text.chars().flat_map(char::to_lowercase));
        }
        Ok(())
    })
}

/// Removes spaces and control characters, as Java does.
pub fn trim(text: &Node) -> Compiled {
    rewrite(text, |text, out| {
        out.push_str(text.trim_matches(|c| c <= ' '));
        Ok(())
    })
}

/// In UTF-16 units, as Java counts.
pub fn length(text: &Node) -> Compiled {
    let text = text.text()?;
    let length = code(move |frame| {
        let piece = text(frame)?;
        Ok(frame.text[piece].encode_utf16().count() as i128)
    });
    Ok(Node::Exact(length, ColumnType::Int))
}

/// NULL is joined as the word `null`, as Java does.
pub fn concat(parts: &[Node]) -> Compiled {
    let parts: Vec<_> = parts.iter().map(cast::to_text).collect();
    Ok(Node::Text(code(move |frame| {
        let start = frame.text.len();
        for part in &parts {
            let end = frame.text.len();
            let piece = nullable(part(frame))?.unwrap_or_else(|| frame.push("null"));
            // What the part left behind on its way is of no further use.
            frame.text.truncate(piece.end);
            frame.text.replace_range(end..piece.start, "");
        }
        Ok(start..frame.text.len())
    })))
}

/// Both 0 and 1 are the first character, and a negative place counts from the end.
pub fn substring(text: &Node, from: &Node, length: Option<&Node>) -> Compiled {
    let (text, from, length) = (text.text()?, from.integer()?, length.map(Node::integer).transpose()?);
    Ok(Node::Text(code(move |frame| {
        let (piece, from) = (text(frame)?, from(frame)?);
        let length = length.as_ref().map_or(Ok(i64::MAX), |length| length(frame))?;
        let length = usize::try_from(length).map_err(|_| Gap::Fault(format!("a substring has length {length}")))?;
        let text = &frame.text[piece.clone()];
        let skipped = from.unsigned_abs().saturating_sub(1) as usize;
        let first = if from < 0 {
            text.char_indices().nth_back(skipped)
        } else {
            text.char_indices().nth(skipped)
        };
        let start = first.map_or(text.len(), |(at, _)| at);
        let end = text[start..]
            .char_indices()
            .nth(length)
            .map_or(text.len(), |(at, _)| start + at);
        Ok(piece.start + start..piece.start + end)
    })))
}

fn regex(pattern: &str) -> Compiled<Regex> {
    Regex::new(pattern).map_err(|error| format!("'{pattern}' is not a regular expression: {error}"))
}

fn gave_up(error: fancy_regex::Error) -> Gap {
    Gap::Fault(format!("a regular expression failed: {error}"))
}

/// Flink CDC's LIKE searches for a regular expression.
pub fn like(text: &Node, pattern: &str) -> Compiled<Code<bool>> {
    let (text, pattern) = (text.text()?, regex(pattern)?);
    Ok(code(move |frame| {
        let Some(piece) = nullable(text(frame))? else {
            return Ok(false);
        };
        pattern.is_match(&frame.text[piece]).map_err(gave_up)
    }))
}

/// The replacement is plain text: `$1` names no group.
pub fn replace(text: &Node, pattern: &str, replacement: &Node) -> Compiled {
    let (text, pattern, replacement) = (text.text()?, regex(pattern)?, replacement.text()?);
    Ok(Node::Text(code(move |frame| {
        let (text, replacement) = (text(frame)?, replacement(frame)?);
        frame.build(|all, out| {
            let (text, mut done) = (&all[text], 0);
            for found in pattern.find_iter(text) {
                let found = found.map_err(gave_up)?;
                out.extend([&text[done..found.start()], &all[replacement.clone()]]);
                done = found.end();
            }
            out.push_str(&text[done..]);
            Ok(())
        })
    })))
}
