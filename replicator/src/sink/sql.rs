//! Names and values as Doris SQL.

use super::{DorisColumn, DorisTable, DorisType, Release};

pub fn name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn table(table: &DorisTable) -> String {
    format!("{}.{}", name(&table.database), name(&table.table))
}

pub fn names<'a>(columns: impl IntoIterator<Item = &'a DorisColumn>) -> String {
    columns
        .into_iter()
        .map(|column| name(&column.name))
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn text(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') {
        '"'
    } else {
        '\''
    };
    let escaped = text
        .replace('\\', r"\\")
        .replace(quote, &format!("\\{quote}"))
        .replace('\0', r"\0");
    format!("{quote}{escaped}{quote}")
}

/// Numbers go bare, because Doris may compare a number with a string as two doubles.
pub fn value(value: &str, kind: &DorisType) -> String {
    let digits = value.strip_prefix('-').unwrap_or(value);
    let is_digits = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    if kind.is_number() && is_digits {
        value.to_owned()
    } else {
        text(value)
    }
}

pub fn definition(column: &DorisColumn) -> String {
    format_definition(column, text)
}

/// For `MODIFY COLUMN`, which must repeat the default as the catalog has it. Doris 4 decodes no escape in a default.
pub fn repeat_definition(column: &DorisColumn, release: Release) -> String {
    format_definition(
        column,
        if release == Release::V4OrLater {
            quote_verbatim
        } else {
            text
        },
    )
}

/// Encloses `content` unchanged in quotes that it cannot end. If there are none, it is escaped.
fn quote_verbatim(content: &str) -> String {
    match ['\'', '"'].into_iter().find(|&quote| is_one_literal(content, quote)) {
        Some(quote) => format!("{quote}{content}{quote}"),
        None => text(content),
    }
}

/// Whether each backslash in `content` starts an escape, and each other `quote` is doubled.
fn is_one_literal(content: &str, quote: char) -> bool {
    let mut characters = content.chars();
    while let Some(character) = characters.next() {
        let is_unpaired = match character {
            '\\' => characters.next().is_none(),
            _ if character == quote => characters.next() != Some(quote),
            _ => false,
        };
        if is_unpaired {
            return false;
        }
    }
    true
}

fn format_definition(column: &DorisColumn, quote_default: fn(&str) -> String) -> String {
    let null = if column.nullable { "NULL" } else { "NOT NULL" };
    let default = match &column.default {
        Some(function) if column.has_computed_default() => format!(" DEFAULT {function}"),
        Some(constant) => format!(" DEFAULT {}", quote_default(constant)),
        None => String::new(),
    };
    format!("{} {} {null}{default}", name(&column.name), column.kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_stays_text() {
        assert_eq!(name("a`; DROP"), "`a``; DROP`");
        assert_eq!(text(r#"a'b"\"#), r#"'a\'b"\\'"#);
        assert_eq!(value("1 OR 1", &DorisType::Integer { bytes: 4 }), "'1 OR 1'");
    }

    #[test]
    fn verbatim_text_cannot_end_its_literal() {
        for (content, expected) in [
            (r"a\\b", r"'a\\b'"),
            ("it''s", "'it''s'"),
            ("it's", r#""it's""#),
            (r"a\", r"'a\\'"),
            (r#"' " --"#, r#"'\' " --'"#),
        ] {
            assert_eq!(quote_verbatim(content), expected);
        }
    }
}
