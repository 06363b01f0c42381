//! Which names a table pattern could match, judged by its literal text alone.
//!
//! A pattern is not run against the check's names, since a run may replace its databases.

use std::str::Chars;

/// Bounds the expansion of a pattern, which is exponential in its number of groups.
const MAX_NAME_COUNT: usize = 10_000;

/// One entry of a list of patterns. A bare dot ends a name, and `\.` is any character.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TablePattern<'a>(&'a str);

/// The start of every name that one part of a pattern matches.
struct NamePrefix {
    text: String,
    /// The part matches `text` and nothing else.
    is_exact: bool,
}

impl<'a> TablePattern<'a> {
    /// The entries of `list`, sorted and without duplicates.
    pub fn parse_list(list: &'a str) -> Vec<Self> {
        let mut entries: Vec<_> = split_outside_brackets(list, ',').into_iter().map(Self).collect();
        entries.sort();
        entries.dedup();
        entries
    }

    pub fn normalize_list(list: &str) -> String {
        TablePattern::parse_list(list)
            .iter()
            .map(|entry| entry.0)
            .collect::<Vec<_>>()
            .join(",")
    }

    /// Every name that the pattern matches. `None` unless it consists of literal text and alternations.
    pub fn list_names(self) -> Option<Vec<String>> {
        expand_group(&mut self.0.replace("(?:", "(").chars())
    }

    /// `source` is `database.table`, of which only the table is compared.
    pub fn may_match(self, source: &str) -> bool {
        let table = source.split_once('.').map_or(source, |(_, table)| table);
        self.get_prefix(0).may_overlap(&NamePrefix {
            text: table.to_lowercase(),
            is_exact: true,
        })
    }

    pub fn may_overlap(self, other: Self) -> bool {
        (0..2).all(|index| self.get_prefix(index).may_overlap(&other.get_prefix(index)))
    }

    /// `index` counts parts from the last.
    fn get_prefix(self, index: usize) -> NamePrefix {
        let parts = split_outside_brackets(self.0, '.');
        match parts.iter().nth_back(index) {
            Some(part) if parts.len() > 1 && !self.0.contains('|') => NamePrefix::parse(part),
            _ => NamePrefix {
                text: String::new(),
                is_exact: false,
            },
        }
    }
}

impl NamePrefix {
    fn parse(part: &str) -> Self {
        let rest = part.trim_start_matches(is_name_character);
        let mut text = part[..part.len() - rest.len()].to_lowercase();
        let is_last_character_optional = rest.starts_with(['?', '*', '{']);
        if is_last_character_optional {
            text.pop();
        }
        Self {
            text,
            is_exact: rest.is_empty(),
        }
    }

    fn may_overlap(&self, other: &Self) -> bool {
        let includes = |outer: &Self, inner: &Self| !outer.is_exact && inner.text.starts_with(&outer.text);
        self.text == other.text || includes(self, other) || includes(other, self)
    }
}

/// Consumes `characters` through the `)` that closes the current group, or to their end.
fn expand_group(characters: &mut Chars) -> Option<Vec<String>> {
    let mut names = Vec::new();
    let mut prefixes = vec![String::new()];
    while let Some(character) = characters.next() {
        let suffixes = match character {
            ')' => break,
            '|' => {
                names.append(&mut prefixes);
                prefixes.push(String::new());
                continue;
            }
            '(' => expand_group(characters)?,
            _ if character == '.' || is_name_character(character) => vec![character.to_string()],
            _ => return None,
        };
        if prefixes.len() * suffixes.len() > MAX_NAME_COUNT {
            return None;
        }
        prefixes = prefixes
            .iter()
            .flat_map(|prefix| suffixes.iter().map(move |suffix| format!("{prefix}{suffix}")))
            .collect();
    }
    names.append(&mut prefixes);
    Some(names)
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || "_-".contains(character)
}

fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    let mut characters = text.char_indices();
    while let Some((offset, character)) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            _ if character == separator && depth == 0 => {
                parts.push(text[start..offset].trim());
                start = offset + 1;
            }
            _ => {}
        }
    }
    parts.push(text[start..].trim());
    parts.retain(|part| !part.is_empty());
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_literal_text_and_alternations_expand_to_names() {
        let list_names = |pattern: &str| TablePattern(pattern).list_names().map(|names| names.join(" "));

        assert_eq!(list_names("shop.(a|b_(?:1|2))").unwrap(), "shop.a shop.b_1 shop.b_2");
        assert_eq!(list_names("shop.a(|_old)|crm.b").unwrap(), "shop.a shop.a_old crm.b");
        for pattern in [
            r"shop.\.*",
            r"shop.a\.",
            "shop.a?",
            "shop.(a|b+)",
            "shop.(?!a)b",
            &"(a|b)".repeat(40),
        ] {
            assert_eq!(list_names(pattern), None, "{pattern}");
        }
    }

    #[test]
    fn patterns_overlap_unless_their_literal_prefixes_differ() {
        let may_overlap = |first, second| TablePattern(first).may_overlap(TablePattern(second));

        assert!(may_overlap(r"shop.\.*", "shop.orders"));
        assert!(may_overlap("shop.orders?", "shop.order"));
        assert!(may_overlap("shop.users|shop.orders", "shop.users"));
        assert!(!may_overlap(r"shop.orders_\d+", "shop.users"));
        assert!(!may_overlap(r"shop.\.*", r"crm.\.*"));
        assert!(!may_overlap("shop.order", "shop.orders"));
    }
}
