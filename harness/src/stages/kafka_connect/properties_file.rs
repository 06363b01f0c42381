//! Reads a Java properties file as `java.util.Properties` does.

use std::iter::Peekable;
use std::str::Chars;

use super::Properties;

const WHITESPACE: [char; 3] = [' ', '\t', '\u{c}'];

/// An error names the line and does not quote it, since it may hold a password.
pub fn parse_properties(text: &str) -> Result<Properties, String> {
    let mut properties = Properties::new();
    let mut lines = (1..).zip(text.lines().map(|line| line.trim_start_matches(WHITESPACE)));
    while let Some((line_number, first_line)) = lines.next() {
        if first_line.is_empty() || first_line.starts_with(['#', '!']) {
            continue;
        }
        let mut entry = first_line.to_owned();
        while ends_with_escape(&entry) {
            entry.pop();
            entry += lines.next().map_or("", |(_, line)| line);
        }
        let (key, value) =
            parse_entry(&entry).ok_or_else(|| format!("line {line_number} has a malformed \\u escape"))?;
        properties.insert(key, value);
    }
    Ok(properties)
}

fn ends_with_escape(line: &str) -> bool {
    let backslash_count = line.len() - line.trim_end_matches('\\').len();
    backslash_count % 2 == 1
}

fn parse_entry(entry: &str) -> Option<(String, String)> {
    let is_whitespace = |character: &char| WHITESPACE.contains(character);
    let is_separator = |character: &char| matches!(character, '=' | ':');
    let mut characters = entry.chars().peekable();
    let key = read_until(&mut characters, |character| {
        is_whitespace(character) || is_separator(character)
    })?;
    while characters.next_if(is_whitespace).is_some() {}
    characters.next_if(is_separator);
    while characters.next_if(is_whitespace).is_some() {}
    let value = read_until(&mut characters, |_| false)?;
    Some((key, value))
}

/// Unescapes text up to the first character that is not escaped and satisfies `is_end`.
fn read_until(characters: &mut Peekable<Chars>, is_end: impl Fn(&char) -> bool) -> Option<String> {
    let mut code_units = Vec::new();
    while let Some(mut character) = characters.next_if(|character| !is_end(character)) {
        if character == '\\' {
            character = match characters.next()? {
                't' => '\t',
                'n' => '\n',
                'r' => '\r',
                'f' => '\u{c}',
                'u' => {
                    let digits = String::from_iter(characters.by_ref().take(4));
                    code_units.push(u16::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 4)?);
                    continue;
                }
                other => other,
            };
        }
        code_units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&code_units).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::env::kafka::format_properties;

    #[test]
    fn separators_comments_continuations_and_escapes_follow_java() {
        let text = "# a=b \\\n! c\r\n a = 1\nb:2\nc 3\nlist=x,\\\n    y\npattern=shop\\\\.t\\.u\nname=\\u00e9\nempty\n";
        let expected = [
            ("a", "1"),
            ("b", "2"),
            ("c", "3"),
            ("list", "x,y"),
            ("pattern", r"shop\.t.u"),
            ("name", "é"),
            ("empty", ""),
        ];
        let expected = Properties::from(expected.map(|(key, value)| (key.into(), value.into())));
        assert_eq!(parse_properties(text).unwrap(), expected);
        assert_eq!(
            parse_properties("\npassword=\\u12").unwrap_err(),
            "line 2 has a malformed \\u escape"
        );
    }

    proptest! {
        #[test]
        fn what_is_written_is_read_back(key in "(?s).{1,8}", value in "(?s).{0,16}") {
            let properties = Properties::from([(key, value)]);
            prop_assert_eq!(parse_properties(&format_properties(&properties)).unwrap(), properties);
        }
    }
}
