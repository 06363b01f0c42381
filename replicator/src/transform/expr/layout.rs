//! Java's patterns for dates and times, such as `yyyy-MM-dd'T'HH:mm`.

use jiff::civil::DateTime;

use super::digits;
use super::node::Compiled;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
    Milli,
    ShortYear,
    ClockHour,
}

enum Part {
    Literal(char),
    Number { field: Field, width: usize },
}

/// How closely a text must follow its pattern.
#[derive(Clone, Copy, PartialEq)]
pub enum Parsing {
    /// As Java's `DateTimeFormatter`: each number has the pattern's width, and nothing follows.
    Strict,
    /// As Java's `SimpleDateFormat`: leading zeros are optional, and more text may follow.
    Lenient,
}

pub struct Layout(Vec<Part>);

impl Layout {
    pub fn new(pattern: &str) -> Compiled<Self> {
        let (mut parts, mut is_quoted, mut letters) = (Vec::new(), false, pattern.chars().peekable());
        while let Some(letter) = letters.next() {
            if letter == '\'' && letters.next_if_eq(&'\'').is_none() {
                is_quoted = !is_quoted;
            } else if is_quoted || !letter.is_ascii_alphabetic() {
                parts.push(Part::Literal(letter));
            } else {
                let width = 1 + std::iter::from_fn(|| letters.next_if_eq(&letter)).count();
                let unknown = || {
                    format!(
                        "`{}` in the date pattern is not supported",
                        letter.to_string().repeat(width)
                    )
                };
                parts.push(Part::Number {
                    field: Field::of(letter, width).ok_or_else(unknown)?,
                    width,
                });
            }
        }
        Ok(Self(parts))
    }

    /// A pattern that leaves no doubt about the century or the half of the day.
    pub fn for_reading(pattern: &str) -> Compiled<Self> {
        let layout = Self::new(pattern)?;
        let is_vague = |part: &Part| {
            matches!(
                part,
                Part::Number {
                    field: Field::ShortYear | Field::ClockHour,
                    ..
                }
            )
        };
        if layout.0.iter().any(is_vague) {
            return Err("`yy` and `hh` are not supported in a pattern that is read".into());
        }
        Ok(layout)
    }

    pub fn write(&self, time: DateTime, out: &mut String) {
        for part in &self.0 {
            match *part {
                Part::Literal(letter) => out.push(letter),
                Part::Number { field, width } => {
                    let start = out.len();
                    digits::write(field.value(time).into(), 0, out);
                    (out.len() - start..width).for_each(|_| out.insert(start, '0'));
                }
            }
        }
    }

    pub fn read(&self, mut text: &str, parsing: Parsing) -> Option<DateTime> {
        let mut values: [i16; 7] = [1970, 1, 1, 0, 0, 0, 0];
        for (index, part) in self.0.iter().enumerate() {
            match *part {
                Part::Literal(letter) => text = text.strip_prefix(letter)?,
                Part::Number { field, width } => {
                    let abuts = matches!(self.0.get(index + 1), Some(Part::Number { .. }));
                    let length = text
                        .bytes()
                        .take(if abuts { width } else { 4 })
                        .take_while(u8::is_ascii_digit)
                        .count();
                    let max_width = if field == Field::Year { 4 } else { width.max(2) };
                    let has_pattern_width = (width..=max_width).contains(&length);
                    if parsing == Parsing::Strict && !has_pattern_width {
                        return None;
                    }
                    *values.get_mut(field as usize)? = text[..length].parse().ok()?;
                    text = &text[length..];
                }
            }
        }
        if parsing == Parsing::Strict && !text.is_empty() {
            return None;
        }
        let small = |field: Field| i8::try_from(values[field as usize]).ok();
        let (month, day, hour) = (small(Field::Month)?, small(Field::Day)?, small(Field::Hour)?);
        let nanos = i32::from(values[Field::Milli as usize]).checked_mul(1_000_000)?;
        let time = DateTime::new(
            values[0],
            month,
            day,
            hour,
            small(Field::Minute)?,
            small(Field::Second)?,
            nanos,
        );
        time.ok()
    }
}

impl Field {
    fn of(letter: char, width: usize) -> Option<Self> {
        Some(match (letter, width) {
            ('y', 2) => Self::ShortYear,
            ('y', 1..=4) => Self::Year,
            ('M', 1..=2) => Self::Month,
            ('d', 1..=2) => Self::Day,
            ('H', 1..=2) => Self::Hour,
            ('h', 1..=2) => Self::ClockHour,
            ('m', 1..=2) => Self::Minute,
            ('s', 1..=2) => Self::Second,
            ('S', 3) => Self::Milli,
            _ => return None,
        })
    }

    fn value(self, time: DateTime) -> i16 {
        match self {
            Self::Year => time.year(),
            Self::ShortYear => time.year() % 100,
            Self::Month => time.month().into(),
            Self::Day => time.day().into(),
            Self::Hour => time.hour().into(),
            Self::ClockHour => ((time.hour() + 11) % 12 + 1).into(),
            Self::Minute => time.minute().into(),
            Self::Second => time.second().into(),
            Self::Milli => time.millisecond(),
        }
    }
}
