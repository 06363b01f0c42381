//! Makes names and values safe to print.

const MAX_QUOTED_CHARS: usize = 200;

/// A value on one line, quoted unless it is a number.
pub fn quoted(value: Option<&str>) -> String {
    match value {
        None => "NULL".into(),
        Some(number) if number.parse::<f64>().is_ok_and(f64::is_finite) => number.into(),
        Some(text) => format!("'{}'", text.escape_debug().to_string().replace("\\\"", "\"")),
    }
}

/// `text` with each control character as an escape sequence, so that a name cannot drive a terminal or break a line.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// `text` cut to a length that suits an error message.
pub fn abbreviate(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
