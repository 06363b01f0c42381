//! Which numbers a Doris release prints with too few digits to tell neighbours apart.

use std::ops::Range;

type Release = [u32; 3];

const OLDEST_KNOWN_RELEASE: Release = [2, 0, 0];
const RELEASES_WITH_ROUNDED_FLOATS: Range<Release> = [4, 0, 0]..[4, 1, 4];
const FIRST_RELEASE_WITH_EXACT_JSON: Release = [4, 0, 0];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rounding {
    /// A FLOAT is printed with 7 digits, and a DOUBLE with 16.
    pub(crate) floats: bool,
    /// A double inside JSON is printed with 15 digits.
    pub(crate) json_numbers: bool,
}

impl Rounding {
    pub(crate) const ALL: Self = Self {
        floats: true,
        json_numbers: true,
    };

    /// `version_comment` is such as `Doris version doris-2.1.7-rc03-443e87e203`.
    pub(crate) fn for_doris(version_comment: &str) -> Self {
        if version_comment.contains("doris-sim") {
            return Self {
                floats: false,
                json_numbers: true,
            };
        }
        parse_release(version_comment).map_or(Self::ALL, |release| Self {
            floats: RELEASES_WITH_ROUNDED_FLOATS.contains(&release),
            json_numbers: release < FIRST_RELEASE_WITH_EXACT_JSON,
        })
    }

    pub(crate) fn combine(self, other: Self) -> Self {
        Self {
            floats: self.floats || other.floats,
            json_numbers: self.json_numbers || other.json_numbers,
        }
    }
}

/// `None` for a development build too, which calls itself 0.0.0.
fn parse_release(version_comment: &str) -> Option<Release> {
    let mut words = version_comment.split(|c: char| !c.is_ascii_digit() && c != '.');
    let release = words.find_map(|word| {
        let numbers: Vec<u32> = word.split('.').map_while(|part| part.parse().ok()).collect();
        numbers.first_chunk().copied()
    });
    release.filter(|release| *release >= OLDEST_KNOWN_RELEASE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_held_to_every_bit_where_the_release_prints_them_in_full() {
        for (version_comment, floats, json_numbers) in [
            ("Doris version doris-2.1.7-rc03-443e87e203", false, true),
            ("doris version doris-3.1.4-rc02-7f5ba43 (Cloud Mode)", false, true),
            ("doris version doris-4.0.0-rc04", true, false),
            ("doris version doris-4.1.3-rc01", true, false),
            ("doris version doris-4.1.4-rc02-abc", false, false),
            ("doris version doris-0.0.0-trunk", true, true),
            ("", true, true),
            ("doris-sim 0.1.0", false, true),
        ] {
            assert_eq!(
                Rounding::for_doris(version_comment),
                Rounding { floats, json_numbers },
                "{version_comment}"
            );
        }
    }
}
