//! `UPPER` and `LOWER` by Unicode's full mappings, as in Java. The servers map one character to one, by an old release
//! of Unicode or by the database's locale.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use super::{Translated, Translator, typed};
use crate::kind::Kind;

/// The non-ASCII characters whose case every source is made to change as Java does: Latin with the letters of European
/// languages and Vietnamese, modern Greek, and Cyrillic.
const EXACT_RANGES: [RangeInclusive<char>; 8] = [
    '\u{80}'..='\u{17f}',
    '\u{1a0}'..='\u{1a1}',
    '\u{1af}'..='\u{1b0}',
    '\u{218}'..='\u{21b}',
    '\u{386}'..='\u{3ce}',
    '\u{400}'..='\u{45f}',
    '\u{490}'..='\u{4bf}',
    '\u{1ea0}'..='\u{1ef9}',
];
/// Its lower case depends on its position in a word.
const CAPITAL_SIGMA: char = 'Σ';
/// No later plane has letters with case.
const LAST_CASED_PLANE_END: char = '\u{1ffff}';

pub(super) static UPPER: LazyLock<CaseMapping> = LazyLock::new(|| CaseMapping::new("UPPER", str::to_uppercase));
pub(super) static LOWER: LazyLock<CaseMapping> = LazyLock::new(|| CaseMapping::new("LOWER", str::to_lowercase));

/// What one of the two functions does to non-ASCII characters.
#[derive(Default)]
pub(super) struct CaseMapping {
    function: &'static str,
    /// Characters of [`EXACT_RANGES`] that become one other, which has the same position in `replacements`.
    originals: String,
    replacements: String,
    /// Characters of [`EXACT_RANGES`] that become several, such as `ß`.
    expansions: Vec<(char, String)>,
    /// Characters that the source may map differently.
    inexact_ranges: Vec<RangeInclusive<char>>,
}

impl CaseMapping {
    fn new(function: &'static str, convert: fn(&str) -> String) -> Self {
        let mut mapping = Self {
            function,
            ..Self::default()
        };
        for character in '\u{80}'..=LAST_CASED_PLANE_END {
            let converted = convert(character.encode_utf8(&mut [0; 4]));
            if converted.chars().eq([character]) {
                continue;
            }
            let is_in_exact_range = EXACT_RANGES.iter().any(|range| range.contains(&character));
            if !is_in_exact_range || character == CAPITAL_SIGMA {
                mapping.add_inexact_character(character);
            }
            if is_in_exact_range && converted.chars().count() > 1 {
                mapping.expansions.push((character, converted));
            } else if is_in_exact_range {
                mapping.originals.push(character);
                mapping.replacements.push_str(&converted);
            }
        }
        mapping
    }

    /// Characters are added in ascending order.
    fn add_inexact_character(&mut self, character: char) {
        match self.inexact_ranges.last_mut() {
            Some(last) if u32::from(*last.end()) + 1 == u32::from(character) => *last = *last.start()..=character,
            _ => self.inexact_ranges.push(character..=character),
        }
    }
}

impl Translator<'_> {
    pub(super) fn change_case(&self, text: &str, mapping: &CaseMapping) -> Translated {
        const REASON: &str = "letters whose case the source does not change as Java does";
        let function = mapping.function;
        let postgres_ascii = format!("{function}({text} COLLATE \"C\")");
        if !self.site.is_utf8 {
            self.note_ambiguity(self.match_non_ascii(text)?, REASON);
            return typed(Kind::Text, postgres_ascii);
        }
        self.note_ambiguity(self.match_characters(text, &mapping.inexact_ranges)?, REASON);
        let quote = |literal: &str| self.site.engine.quote_text(literal);
        let expand = |sql, (character, expansion): &(char, String)| {
            format!(
                "REPLACE({sql}, {}, {})",
                quote(&character.to_string()),
                quote(expansion)
            )
        };
        let mysql = format!(
            "{function}({})",
            mapping.expansions.iter().fold(text.to_owned(), expand)
        );
        // `translate` searches its list for each character, so ASCII text bypasses it.
        let postgres = format!(
            "(CASE WHEN octet_length({text}) = char_length({text}) THEN {postgres_ascii} ELSE translate({}, {}, {}) END)",
            mapping.expansions.iter().fold(postgres_ascii.clone(), expand),
            quote(&mapping.originals),
            quote(&mapping.replacements),
        );
        typed(Kind::Text, self.either(mysql, postgres))
    }
}
