//! The text of values, for defaults and for literals in conditions.

use cdcbench_replicator::sink::DorisType;

use super::random::Random;

const FLOATS: [&str; 12] = [
    "0",
    "0.5",
    "-2.25",
    "100",
    "100.0",
    "0.1",
    "9.99",
    "16777216",
    "16777217",
    "1e-7",
    "1e+20",
    "3.4028235e38",
];
const DOUBLES: [&str; 7] = [
    "1e20",
    "1.0e20",
    "1e-05",
    "-0.0",
    "1.7976931348623157e308",
    "5e-324",
    "100000000000000000000",
];
const DATES: [&str; 6] = [
    "2024-02-29",
    "1970-01-01",
    "0000-01-01",
    "0001-01-01",
    "1582-10-10",
    "9999-12-31",
];
const TEXTS: [&str; 20] = [
    "",
    " ",
    "a",
    "new",
    "trailing ",
    "0",
    "1e20",
    "NULL",
    "null",
    "it's",
    r#"{"a": 1}"#,
    r#"'both""#,
    r"C:\temp",
    "two\nlines",
    "größe",
    "名前",
    "50%_",
    "a`b",
    "a;b -- c",
    "/* c */",
];

impl Random {
    /// A value that a column of type `kind` can hold.
    pub fn generate_value(&mut self, kind: &DorisType) -> String {
        match *kind {
            DorisType::Boolean => self.pick(&["0", "1"]).to_owned(),
            DorisType::Integer { bytes } => {
                let max = get_max_integer(bytes);
                self.pick(&[0, 1, -1, 42, max, -max - 1]).to_string()
            }
            DorisType::Float => self.pick(&FLOATS).to_owned(),
            DorisType::Double => self.pick(&[&FLOATS[..], &DOUBLES].concat()).to_owned(),
            DorisType::Decimal { precision, scale } => self.generate_decimal(precision.saturating_sub(scale), scale),
            DorisType::Date => self.pick(&DATES).to_owned(),
            DorisType::DateTime { precision } => {
                let digit_count = self.pick(&[0, precision]);
                self.generate_datetime(digit_count)
            }
            DorisType::Varchar { bytes } | DorisType::Char { bytes } => {
                let fitting = Vec::from_iter(TEXTS.into_iter().filter(|text| text.len() <= bytes as usize));
                self.pick(&fitting).to_owned()
            }
            DorisType::String => self.pick(&TEXTS).to_owned(),
            DorisType::Other(_) => self.pick(&["{}", "[1]", "null"]).to_owned(),
        }
    }

    /// A value that a source can have, and that is just outside `kind` or has a special meaning as a default.
    pub fn generate_near_miss(&mut self, kind: &DorisType) -> String {
        match *kind {
            DorisType::Boolean => self.pick(&["true", "FALSE", "2", "t", ""]).to_owned(),
            DorisType::Integer { bytes } => {
                let overflow = (get_max_integer(bytes).unsigned_abs() + 1).to_string();
                self.pick(&[overflow.as_str(), "1.0", "1.5", "+1", "007", "", "abc"])
                    .to_owned()
            }
            DorisType::Float | DorisType::Double => self
                .pick(&["NaN", "Infinity", "-Infinity", "1e39", "1e309", "1E5", ".5", ""])
                .to_owned(),
            DorisType::Decimal { precision, scale } => match self.pick_in(0..3) {
                0 => format!("1{}", "0".repeat(precision.saturating_sub(scale).into())),
                1 => format!("0.{}1", "0".repeat(scale.into())),
                _ => self.pick(&["NaN", "1e2", "0E-10", ""]).to_owned(),
            },
            DorisType::Date => self
                .pick(&[
                    "0000-00-00",
                    "2023-02-29",
                    "2024-00-10",
                    "10000-01-01",
                    "CURRENT_DATE",
                    "",
                ])
                .to_owned(),
            DorisType::DateTime { precision } if self.is_chosen(0.3) => self.generate_datetime(precision + 1),
            DorisType::DateTime { .. } => {
                let texts = [
                    "0000-00-00 00:00:00",
                    "2024-01-01",
                    "2024-01-01 24:00:00",
                    "CURRENT_TIMESTAMP",
                    "infinity",
                ];
                self.pick(&texts).to_owned()
            }
            DorisType::Varchar { bytes } | DorisType::Char { bytes } if bytes <= 255 => {
                self.pick(&["x", "é"]).repeat(bytes as usize + self.pick_in(0..2))
            }
            _ => self
                .pick(&["CURRENT_TIMESTAMP", "current_date", "a\0b", r"\N"])
                .to_owned(),
        }
    }

    pub fn generate_default(&mut self, kind: &DorisType) -> String {
        if self.is_chosen(0.25) {
            self.generate_near_miss(kind)
        } else {
            self.generate_value(kind)
        }
    }

    pub fn generate_comment(&mut self) -> String {
        self.pick(&TEXTS).to_owned()
    }

    /// Zero, the smallest step or the largest value, with every digit of the scale.
    fn generate_decimal(&mut self, integer_digits: u16, scale: u16) -> String {
        let scale = usize::from(scale);
        let magnitude = self.pick(&[
            "0".to_owned(),
            "1".to_owned(),
            "9".repeat(usize::from(integer_digits) + scale),
        ]);
        let sign = if magnitude == "0" { "" } else { self.pick(&["", "-"]) };
        let digits = format!("{magnitude:0>width$}", width = scale + 1);
        let (integer, fraction) = digits.split_at(digits.len() - scale);
        let point = if scale == 0 { "" } else { "." };
        format!("{sign}{integer}{point}{fraction}")
    }

    fn generate_datetime(&mut self, fraction_digits: u8) -> String {
        let date = self.pick(&DATES);
        let time = self.pick(&["00:00:00", "12:34:56", "23:59:59"]);
        let point = if fraction_digits == 0 { "" } else { "." };
        format!(
            "{date} {time}{point}{}",
            self.pick(&["0", "1", "9"]).repeat(fraction_digits.into())
        )
    }
}

fn get_max_integer(bytes: u8) -> i128 {
    i128::MAX >> (128 - 8 * u32::from(bytes))
}
