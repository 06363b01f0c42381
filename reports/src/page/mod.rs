//! One document model, rendered as terminal text, Markdown and HTML.
//!
//! Every string in it is plain text. Each renderer escapes all of it, so no caller ever has to.

mod chart;
mod html;
mod markdown;
mod text;
pub mod units;

pub use chart::{Axis, Chart, Mark, Plot};

use crate::Verdict;

/// A document that opens with its answer.
#[derive(Debug, Clone)]
pub struct Page {
    /// What was done, and on which target.
    pub subject: String,
    pub verdict: Verdict,
    pub answer: String,
    pub blocks: Vec<Block>,
}

#[derive(Debug, Clone)]
pub enum Block {
    Heading(String),
    Text(String),
    /// A caveat or a key to what stands above it.
    Note(String),
    List(Vec<Cell>),
    Figures(Vec<Figure>),
    Table(Table),
    Code(String),
    /// Shown in HTML only.
    Charts(Vec<Chart>),
    /// Shown in HTML only, behind its title.
    Details {
        title: Cell,
        open: bool,
        blocks: Vec<Block>,
    },
}

/// A headline number.
#[derive(Debug, Clone)]
pub struct Figure {
    pub label: String,
    pub value: Cell,
    pub detail: String,
}

#[derive(Debug, Clone)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

#[derive(Debug, Clone)]
pub struct Cell {
    pub text: String,
    pub style: Style,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain,
    /// A measured figure.
    Number,
    /// A figure worked out from others.
    Estimate,
    Verdict(Verdict),
}

impl Cell {
    pub fn number(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            style: Style::Number,
        }
    }

    /// A figure, or a dash where there is none.
    pub fn maybe(value: Option<f64>, show: impl Fn(f64) -> String) -> Self {
        Self::number(value.map_or_else(|| "-".to_owned(), show))
    }

    pub fn estimate(text: impl AsRef<str>) -> Self {
        Self {
            text: format!("≈ {}", text.as_ref()),
            style: Style::Estimate,
        }
    }

    pub fn judged(verdict: Verdict, text: impl ToString) -> Self {
        Self {
            text: text.to_string(),
            style: Style::Verdict(verdict),
        }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self {
            text,
            style: Style::Plain,
        }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Figure {
    pub fn new(label: &str, value: Cell, detail: impl Into<String>) -> Self {
        Self {
            label: label.to_owned(),
            value,
            detail: detail.into(),
        }
    }
}

impl Block {
    pub fn heading(text: impl Into<String>) -> Self {
        Self::Heading(text.into())
    }

    pub fn table(columns: impl IntoIterator<Item = impl ToString>, rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        let columns = columns.into_iter().map(|column| column.to_string()).collect();
        Self::Table(
            Table {
                columns,
                rows: rows.into_iter().collect(),
            }
            .without_empty_columns(),
        )
    }

    /// `self` under a heading, or nothing if it is empty.
    pub fn titled(self, heading: &str) -> Vec<Self> {
        if self.is_empty() {
            Vec::new()
        } else {
            vec![Self::heading(heading), self]
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Heading(text) | Self::Text(text) | Self::Note(text) | Self::Code(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Figures(figures) => figures.is_empty(),
            Self::Table(table) => table.rows.is_empty(),
            Self::Charts(charts) => charts.iter().all(Chart::is_empty),
            Self::Details { blocks, .. } => blocks.iter().all(Self::is_empty),
        }
    }
}

impl Table {
    fn without_empty_columns(mut self) -> Self {
        for column in (0..self.columns.len()).rev() {
            if self
                .rows
                .iter()
                .all(|row| matches!(row[column].text.as_str(), "" | "-"))
            {
                self.columns.remove(column);
                self.rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        self
    }

    fn is_numeric(&self, column: usize) -> bool {
        self.rows
            .iter()
            .any(|row| matches!(row[column].style, Style::Number | Style::Estimate))
    }
}

/// `text` on one line, with control characters spelled out so that they can neither hide nor act.
fn one_line(text: &str) -> String {
    text.chars().fold(String::new(), |mut line, c| {
        if c.is_control() {
            line.extend(c.escape_default())
        } else {
            line.push(c)
        }
        line
    })
}
