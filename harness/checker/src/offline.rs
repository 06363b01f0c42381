//! The row comparison without servers, for benchmarks and tests.

use std::sync::Arc;

use crate::diff::bag::Bag;
use crate::diff::pairing;
use crate::finding_counter::FindingCounter;
use crate::kind::Kind;
use crate::layout::{Compared, Encoder, Layout};
use crate::value::{Rounding, Rule, Setting};
use crate::{Options, ReadError, TableName, TableReport};

/// Cells as a server's text.
pub type Row = Vec<Option<String>>;

/// A column's MariaDB type and Doris type.
pub type Types<'a> = (&'a str, &'a str);

/// Compares rows whose first `key_columns` are the key. Columns are named `c0`, `c1` and so on.
pub fn compare_rows(
    types: &[Types<'_>],
    key_columns: usize,
    sides: [&[Row]; 2],
    options: &Options,
) -> Result<TableReport, ReadError> {
    let setting = Setting {
        zone: jiff::tz::TimeZone::UTC,
        rounding: Rounding::ALL,
        source_is_copy: false,
        source_is_postgres: false,
    };
    let (source, target): (Vec<_>, Vec<_>) = types
        .iter()
        .map(|(source, target)| (Kind::of_mysql(source), Kind::of_doris(target)))
        .unzip();
    let column = |at: usize| Compared {
        name: format!("c{at}"),
        rule: Rule::new(source[at], target[at], &setting),
        marker: None,
    };
    let layout = Arc::new(Layout {
        columns: (0..types.len()).map(column).collect(),
        key_columns,
        keeps_deleted_rows: false,
    });
    let mut encoders = [source, target].map(|kinds| Encoder::new(layout.clone(), kinds, None));
    let mut bag = Bag::new(options.memory_bytes);
    let mut rows = sides.map(|rows| rows.iter().peekable());
    while rows.iter_mut().any(|rows| rows.peek().is_some()) {
        for ((rows, encoder), sign) in rows.iter_mut().zip(&mut encoders).zip([1, -1]) {
            while let Some(row) = rows.next_if(|_| !encoder.is_full()) {
                row.iter()
                    .for_each(|cell| encoder.cell(cell.as_deref().map(str::as_bytes)));
                encoder.end_row()?;
            }
            encoder
                .take()
                .rows()
                .try_for_each(|row| bag.add(row, sign))
                .map_err(ReadError::Spill)?;
        }
    }
    let mut counter = FindingCounter::new(layout.clone(), options);
    pairing::settle(bag, &layout, options.memory_bytes, &mut |finding| counter.add(&finding))
        .map_err(ReadError::Spill)?;
    Ok(counter.into_report(TableName::new("offline", "rows"), Vec::new()))
}
