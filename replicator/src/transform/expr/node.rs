//! A compiled expression: typed closures over one row.

use std::ops::Range;
use std::sync::Arc;

use jiff::civil::DateTime;

use super::{digits, time};
use crate::model::{Cell, ColumnType, text};

/// What happened to the row at hand.
#[derive(Debug, Clone, Copy)]
pub struct Event {
    /// As `__data_event_type__` spells it.
    pub kind: &'static str,
    pub committed_ms: i64,
}

impl Event {
    pub const INSERT: &str = "+I";
    pub const BEFORE: &str = "-U";
    pub const AFTER: &str = "+U";
    pub const DELETE: &str = "-D";
    /// A row that was read from its table.
    pub const READ: Self = Self {
        kind: Self::INSERT,
        committed_ms: 0,
    };
}

/// Why there is no value. `?` passes it up, which is how NULL spreads.
#[derive(Debug)]
pub enum Gap {
    Null,
    /// The log left out a cell that is needed.
    Absent,
    Fault(String),
}

pub type Outcome<T> = Result<T, Gap>;
/// The error says what is wrong with the expression.
pub type Compiled<T = Node> = Result<T, String>;
pub type Code<T> = Arc<dyn Fn(&mut Frame) -> Outcome<T> + Send + Sync>;
/// A text value, as its place in [`Frame::text`].
pub type Piece = Range<usize>;

pub struct Frame<'a> {
    pub cells: &'a [Cell<'a>],
    pub event: Event,
    pub text: &'a mut String,
    /// For a function that reads `text` while it builds its result.
    pub spare: &'a mut String,
}

impl Frame<'_> {
    pub fn push(&mut self, text: &str) -> Piece {
        self.text.push_str(text);
        self.text.len() - text.len()..self.text.len()
    }

    /// The text that `write` makes, given all the text so far.
    pub fn build(&mut self, write: impl FnOnce(&str, &mut String) -> Outcome<()>) -> Outcome<Piece> {
        self.spare.clear();
        write(self.text, self.spare)?;
        self.text.push_str(self.spare);
        Ok(self.text.len() - self.spare.len()..self.text.len())
    }
}

pub fn code<T>(run: impl Fn(&mut Frame) -> Outcome<T> + Send + Sync + 'static) -> Code<T> {
    Arc::new(run)
}

pub fn null<T: 'static>() -> Code<T> {
    code(|_| Err(Gap::Null))
}

pub fn map<A: 'static, B>(inner: Code<A>, then: impl Fn(A) -> Outcome<B> + Send + Sync + 'static) -> Code<B> {
    code(move |frame| then(inner(frame)?))
}

/// Stops NULL from spreading.
pub fn nullable<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(Gap::Null) => Ok(None),
        other => other.map(Some),
    }
}

#[derive(Clone)]
pub enum Node {
    /// Has no type, and fits anywhere.
    Null,
    /// A boolean, integer or decimal, in units of its last digit.
    Exact(Code<i128>, ColumnType),
    Float(Code<f64>, ColumnType),
    Text(Code<Piece>),
    /// A date or a wall-clock time.
    Time(Code<DateTime>, ColumnType),
}

impl Node {
    pub fn column(index: usize, kind: ColumnType) -> Self {
        use ColumnType::*;
        match kind {
            Varchar { .. } | Text => Self::Text(code(move |frame| Ok(frame.push(cell(frame.cells, index)?)))),
            Decimal { precision, .. } if precision > digits::MOST => Self::column(index, Text),
            Float => Self::Float(parsed(index, |text| Some(Ok(text.parse::<f32>().ok()?.into()))), kind),
            Double => Self::Float(parsed(index, |text| text.parse().ok().map(Ok)), kind),
            Date | DateTime { .. } => Self::Time(parsed(index, time::from_cell), kind),
            Boolean | TinyInt | SmallInt | Int | BigInt | Decimal { .. } => Self::Exact(
                parsed(index, move |text| digits::parse(text, digits::scale(kind)).map(Ok)),
                kind,
            ),
        }
    }

    pub fn constant(text: &str) -> Self {
        let text = text.to_owned();
        Self::Text(code(move |frame| Ok(frame.push(&text))))
    }

    pub fn boolean(truth: Code<bool>) -> Self {
        Self::Exact(map(truth, |truth| Ok(truth.into())), ColumnType::Boolean)
    }

    pub fn kind(&self) -> ColumnType {
        match self {
            Self::Null | Self::Text(_) => ColumnType::Text,
            Self::Exact(_, kind) | Self::Float(_, kind) | Self::Time(_, kind) => *kind,
        }
    }

    pub fn mismatch<T>(&self, wanted: &str) -> Compiled<T> {
        let found = match self {
            Self::Null => "NULL",
            Self::Exact(_, ColumnType::Boolean) => "a boolean",
            Self::Exact(_, ColumnType::Decimal { .. }) => "a decimal",
            Self::Exact(..) => "an integer",
            Self::Float(..) => "a floating-point number",
            Self::Text(_) => "text",
            Self::Time(..) => "a date or time",
        };
        Err(format!("{found} stands where {wanted} is needed"))
    }

    /// Logic has two values: NULL is false.
    pub fn truth(&self) -> Compiled<Code<bool>> {
        match self.clone() {
            Self::Null => Ok(code(|_| Ok(false))),
            Self::Exact(value, ColumnType::Boolean) => Ok(code(move |frame| Ok(nullable(value(frame))? == Some(1)))),
            other => other.mismatch("a condition"),
        }
    }

    /// In units of `scale` digits, which must be no fewer than its own.
    pub fn exact(&self, scale: u16) -> Compiled<Code<i128>> {
        match self.clone() {
            Self::Null => Ok(null()),
            Self::Exact(value, kind) if digits::scale(kind) == scale => Ok(value),
            Self::Exact(value, kind) if digits::scale(kind) < scale => Ok(map(value, move |value| {
                digits::shifted(value, scale - digits::scale(kind))
            })),
            other => other.mismatch(if scale == 0 { "an integer" } else { "a decimal" }),
        }
    }

    pub fn integer(&self) -> Compiled<Code<i64>> {
        Ok(map(self.exact(0)?, |value| {
            i64::try_from(value).map_err(|_| digits::overflow())
        }))
    }

    pub fn float(&self) -> Compiled<Code<f64>> {
        match self.clone() {
            Self::Null => Ok(null()),
            Self::Float(value, _) => Ok(value),
            Self::Exact(value, kind) => Ok(code(move |frame| {
                Ok(digits::to_float(value(frame)?, digits::scale(kind), frame.spare))
            })),
            other => other.mismatch("a number"),
        }
    }

    pub fn text(&self) -> Compiled<Code<Piece>> {
        match self.clone() {
            Self::Null => Ok(null()),
            Self::Text(value) => Ok(value),
            other => other.mismatch("text"),
        }
    }

    /// Text is read as an ISO 8601 date or time.
    pub fn time(&self) -> Compiled<Code<DateTime>> {
        match self.clone() {
            Self::Null => Ok(null()),
            Self::Time(value, _) => Ok(value),
            Self::Text(value) => Ok(code(move |frame| {
                let piece = value(frame)?;
                let text = &frame.text[piece];
                text.parse()
                    .map_err(|_| Gap::Fault(format!("\"{text:.40}\" is not a date or time")))
            })),
            other => other.mismatch("a date or time"),
        }
    }

    /// Whether it has a value.
    pub fn is_known(&self) -> Code<bool> {
        fn known<T: 'static>(value: Code<T>) -> Code<bool> {
            code(move |frame| Ok(nullable(value(frame))?.is_some()))
        }
        match self.clone() {
            Self::Null => code(|_| Ok(false)),
            Self::Exact(value, _) => known(value),
            Self::Float(value, _) => known(value),
            Self::Text(value) => known(value),
            Self::Time(value, _) => known(value),
        }
    }

    /// Appends the value as a source would render it. With a gap, nothing is appended.
    pub fn render(&self, frame: &mut Frame, out: &mut Vec<u8>) -> Outcome<()> {
        match self {
            Self::Null => return Err(Gap::Null),
            Self::Exact(value, kind) => {
                let value = value(frame)?;
                frame.spare.clear();
                digits::write(value, digits::scale(*kind), frame.spare);
                out.extend_from_slice(frame.spare.as_bytes());
            }
            Self::Float(value, ColumnType::Float) => text::float(out, value(frame)? as f32),
            Self::Float(value, _) => text::float(out, value(frame)?),
            Self::Text(value) => {
                let piece = value(frame)?;
                out.extend_from_slice(frame.text[piece].as_bytes());
            }
            Self::Time(value, kind) => time::to_cell(value(frame)?, *kind, out)?,
        }
        Ok(())
    }
}

fn cell<'a>(cells: &[Cell<'a>], index: usize) -> Outcome<&'a str> {
    match cells[index] {
        Cell::Null => Err(Gap::Null),
        Cell::Absent => Err(Gap::Absent),
        Cell::Value(bytes) => str::from_utf8(bytes).map_err(|_| Gap::Fault("a value is not UTF-8 text".into())),
    }
}

fn parsed<T>(index: usize, parse: impl Fn(&str) -> Option<Outcome<T>> + Send + Sync + 'static) -> Code<T> {
    code(move |frame| {
        let text = cell(frame.cells, index)?;
        parse(text).unwrap_or_else(|| Err(Gap::Fault(format!("nothing can be computed from \"{text:.40}\""))))
    })
}
