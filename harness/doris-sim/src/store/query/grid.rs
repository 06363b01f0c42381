//! A small table made on demand, for SHOW and information_schema.

use crate::store::schema::Column;
use crate::value::Type;
use crate::value::row::{self, Batch};

pub struct Grid {
    pub columns: Vec<Column>,
    pub rows: Batch,
}

impl Grid {
    /// Names are separated by spaces. One that starts with `#` is a number, and `~` in one is a space.
    pub fn new(names: &str) -> Self {
        let column = |(index, name): (usize, &str)| match name.strip_prefix('#') {
            Some(name) => Column::plain(name, Type::BIGINT, index + 1),
            None => Column::plain(&name.replace('~', " "), Type::VARCHAR, index + 1),
        };
        Self {
            columns: names.split_whitespace().enumerate().map(column).collect(),
            rows: Batch::default(),
        }
    }

    pub fn push(&mut self, cells: &[&dyn Cell]) {
        debug_assert_eq!(cells.len(), self.columns.len());
        let mut row = Vec::new();
        row::start(cells.len() + 1, &mut row);
        row::push(None, &mut row);
        cells
            .iter()
            .for_each(|cell| row::push(cell.text().as_ref().map(String::as_bytes), &mut row));
        self.rows.push(&row);
    }
}

pub const NULL: Option<bool> = None;

pub trait Cell {
    fn text(&self) -> Option<String>;
}

impl<T: Cell> Cell for Option<T> {
    fn text(&self) -> Option<String> {
        self.as_ref()?.text()
    }
}

macro_rules! cells {
    ($($ty:ty),*) => {$(
        impl Cell for $ty {
            fn text(&self) -> Option<String> {
                Some(self.to_string())
            }
        }
    )*};
}

cells!(
    &str,
    &String,
    String,
    bool,
    u8,
    u16,
    i32,
    u64,
    usize,
    std::net::IpAddr,
    Type
);
