//! Names that a source can give a database, a table or a column, whether or not Doris accepts them.

use super::random::Random;

const WORDS: [&str; 8] = [
    "orders",
    "amount",
    "Customer",
    "created_at",
    "note",
    "SKU",
    "qty",
    "region",
];
const KEYWORDS: [&str; 10] = [
    "key", "select", "order", "default", "date", "values", "table", "NULL", "index", "end",
];
const RESERVED_PREFIXES: [&str; 7] = ["__doris_", "__DORIS_", "__doris_shadow_", "mv_", "mva_", "MV_", "__"];
const PUNCTUATION: &str = r##" !"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;
/// Letters, a digit, a combining mark, symbols, spaces and controls.
const OTHER_CHARACTERS: &str = "éßЖ名ก7٣\u{301}€°\u{a0}\u{3000}\t\n";
const TABLE_NAME_LIMIT: usize = 64;

impl Random {
    /// `number` makes it unique.
    pub fn generate_plain_name(&mut self, number: usize) -> String {
        format!("{}{number}", self.pick(&WORDS))
    }

    pub fn generate_unusual_name(&mut self) -> String {
        let word = self.pick(&WORDS);
        let character = self.pick_unusual_character();
        match self.pick_in(0..12) {
            0 => self.pick(&KEYWORDS).to_owned(),
            1 => format!("{}{word}", self.pick(&RESERVED_PREFIXES)),
            2 => self
                .pick(&["2024", "1e5", "größe", "名前", "_ledger", "x", "__DORIS_DELETE_SIGN__"])
                .to_owned(),
            3 => self.pick(&["n", "ü"]).repeat(self.pick(&[63, 64, 65, 255, 256, 257])),
            4..=6 => format!("{character}{word}"),
            7..=8 => format!("{word}{character}"),
            _ => format!("{word}{character}x"),
        }
    }

    /// `start` must stay the start of the name, since it marks the database as the run's.
    pub fn generate_unusual_database_name(&mut self, start: &str) -> String {
        if self.is_chosen(0.3) {
            let length = self.pick_in(TABLE_NAME_LIMIT - 1..TABLE_NAME_LIMIT + 2);
            return format!("{start:n<length$}");
        }
        let character = if self.is_chosen(0.5) {
            self.pick(&['-', 'é', '名'])
        } else {
            self.pick_unusual_character()
        };
        format!("{start}{character}x")
    }

    fn pick_unusual_character(&mut self) -> char {
        let characters = if self.is_chosen(0.7) {
            PUNCTUATION
        } else {
            OTHER_CHARACTERS
        };
        self.pick(&Vec::from_iter(characters.chars()))
    }
}
