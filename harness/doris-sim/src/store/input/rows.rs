//! Turns a record's text fields into a stored row: a lenient cast, then the checks of length and NULL.

use std::fmt::Write;

use super::options::InputKind;
use super::plan::{Origin, Plan, Target};
use crate::error::{DorisError, Outcome, require};
use crate::store::expression::{Node, is_true};
use crate::value::row::{self, Batch, Splitter};
use crate::value::{Type, take_characters};

const LOGGED_ROWS: u64 = 50;
const LOGGED_LINE_BYTES: usize = 1000;
/// The embedded store takes keys of 64 KiB, and escaping can double one.
const MAX_KEY_BYTES: usize = 32_000;
/// Doris's primary key index starts each value with this byte or a lower one, and escapes nothing. A key that has such
/// a byte can replace another or break the index's order, depending on the tablets and segments.
const KEY_DELIMITER: u8 = 2;

#[derive(Clone, Copy)]
pub enum Field {
    Missing,
    Null,
    InLine(usize, usize),
    Unescaped(usize, usize),
}

/// The fields of one record. Reused from record to record.
#[derive(Default)]
pub struct Fields {
    pub spans: Vec<Field>,
    pub unescaped: Vec<u8>,
}

impl Fields {
    pub fn clear(&mut self) {
        self.spans.clear();
        self.unescaped.clear();
    }

    /// A field whose text is not a part of the line.
    pub fn keep(&mut self, text: &[u8]) -> Field {
        self.unescaped.extend_from_slice(text);
        Field::Unescaped(self.unescaped.len() - text.len(), self.unescaped.len())
    }

    fn push(&mut self, text: Option<&[u8]>) {
        let field = text.map_or(Field::Null, |text| self.keep(text));
        self.spans.push(field);
    }
}

enum RowError {
    /// Doris filters the row, for this reason.
    Filtered(String),
    /// As `Filtered`, from a check that Doris makes after the load's `where` condition.
    Unwritable(String),
    /// A condition of the load excludes the row.
    Unselected,
    /// It fails the load, whatever the filter ratio.
    Fatal(DorisError),
}

impl From<DorisError> for RowError {
    fn from(error: DorisError) -> Self {
        Self::Fatal(error)
    }
}

#[derive(Default)]
pub struct Parsed {
    batch: Batch,
    fatal_error: Option<DorisError>,
    pub total: u64,
    pub filtered: u64,
    pub unselected: u64,
    pub error_log: String,
}

impl Parsed {
    pub fn count_loaded(&self) -> u64 {
        self.total - self.filtered - self.unselected
    }

    /// The size of the good rows as they are stored.
    pub fn count_bytes(&self) -> u64 {
        self.batch.0.len() as u64
    }

    /// The good rows, unless too many were bad.
    pub fn accepted(self, plan: &Plan) -> Outcome<Batch> {
        if let Some(error) = self.fatal_error {
            return Err(error);
        }
        require!(
            self.filtered as f64 <= plan.max_filter_ratio * (self.total - self.unselected) as f64,
            "[DATA_QUALITY_ERROR]too many filtered rows{}",
            self.error_log
                .lines()
                .next()
                .map(|first| format!(". {first}"))
                .unwrap_or_default()
        );
        Ok(self.batch)
    }
}

pub struct Builder<'a> {
    pub plan: &'a Plan,
    parsed: Parsed,
    cast: Vec<u8>,
}

impl<'a> Builder<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self {
            plan,
            parsed: Parsed::default(),
            cast: Vec::new(),
        }
    }

    pub fn finish(self) -> Parsed {
        self.parsed
    }

    pub fn reject(&mut self, line: &[u8], reason: &str) {
        self.parsed.total += 1;
        self.parsed.filtered += 1;
        if self.parsed.filtered <= LOGGED_ROWS {
            let line = String::from_utf8_lossy(&line[..line.len().min(LOGGED_LINE_BYTES)]);
            _ = writeln!(self.parsed.error_log, "Reason: {reason}. src line [{line}]; ");
        }
    }

    /// `fields` has one entry for each of the plan's.
    pub fn add(&mut self, line: &[u8], fields: &Fields) {
        let record = Record {
            line,
            defaults: &self.plan.field_defaults,
            spans: &fields.spans,
            unescaped: &fields.unescaped,
        };
        match self
            .parsed
            .batch
            .try_push(|out| write_selected_row(self.plan, &record, &mut self.cast, out))
        {
            Ok(()) => self.parsed.total += 1,
            Err(RowError::Filtered(reason) | RowError::Unwritable(reason)) => self.reject(line, &reason),
            Err(RowError::Unselected) => {
                self.parsed.total += 1;
                self.parsed.unselected += 1;
            }
            Err(RowError::Fatal(error)) => self.parsed.fatal_error = Some(error),
        }
    }

    /// Adds a record that has no source line. `values` has one item for each of the plan's fields.
    pub fn add_values<'v>(&mut self, values: impl IntoIterator<Item = Option<&'v [u8]>>) {
        let mut fields = Fields::default();
        for value in values {
            fields.push(value);
        }
        self.add(b"", &fields);
    }
}

struct Record<'a> {
    line: &'a [u8],
    defaults: &'a [Option<Vec<u8>>],
    spans: &'a [Field],
    unescaped: &'a [u8],
}

impl<'a> Record<'a> {
    fn text(&self, index: usize) -> Option<&'a [u8]> {
        match self.spans[index] {
            Field::Missing => self.defaults[index].as_deref(),
            Field::Null => None,
            Field::InLine(start, end) => Some(&self.line[start..end]),
            Field::Unescaped(start, end) => Some(&self.unescaped[start..end]),
        }
    }

    fn check_selected(&self, condition: Option<&Node>) -> Result<(), RowError> {
        match condition {
            Some(condition) if !is_true(&condition.evaluate(&|index| self.text(index))?) => Err(RowError::Unselected),
            _ => Ok(()),
        }
    }
}

fn write_selected_row(plan: &Plan, record: &Record<'_>, cast: &mut Vec<u8>, out: &mut Vec<u8>) -> Result<(), RowError> {
    record.check_selected(plan.preceding_filter.as_ref())?;
    let start = out.len();
    let written = write_row(plan, record, cast, out).and_then(|()| check_partition(plan, &out[start..]));
    if let Ok(()) | Err(RowError::Unwritable(_)) = written {
        record.check_selected(plan.filter.as_ref())?;
    }
    written
}

fn check_partition(plan: &Plan, row: &[u8]) -> Result<(), RowError> {
    let Some(partitioning) = &plan.schema.partitioning else {
        return Ok(());
    };
    let mut splitter = Splitter::default();
    let value = splitter.split(row).get(partitioning.slot, &None);
    let has_partition = match partitioning.find_by_value(value) {
        Some(partition) => plan.partitions.is_empty() || plan.partitions.contains(&partition.name),
        None => plan.partitions.is_empty() && partitioning.build_automatic_partition(value)?.is_some(),
    };
    if has_partition {
        return Ok(());
    }
    let value = value.unwrap_or(b"NULL").escape_ascii();
    Err(RowError::Unwritable(format!(
        "no partition for this tuple. tuple={value}"
    )))
}

fn write_row(plan: &Plan, record: &Record<'_>, cast: &mut Vec<u8>, out: &mut Vec<u8>) -> Result<(), RowError> {
    row::start(plan.targets.len(), out);
    let mut key_bytes = 0;
    for target in &plan.targets {
        let Some(target) = target else {
            row::push(None, out);
            continue;
        };
        let mapped_value;
        let value = match &target.origin {
            Origin::Field(index) if matches!(record.spans[*index], Field::Missing) => target.default.as_deref(),
            Origin::Field(index) => convert(plan, target, record.text(*index), cast)?,
            Origin::Mapping(node) => {
                mapped_value = node.evaluate(&|index| record.text(index))?;
                convert(plan, target, mapped_value.as_deref(), cast)?
            }
            Origin::Unlisted => {
                row::push(target.default.as_deref(), out);
                continue;
            }
        };
        let source = target.field_index.and_then(|index| record.text(index));
        match value {
            None if plan.strict
                && let Some(source) = source =>
            {
                let name = &target.column.name;
                let source = String::from_utf8_lossy(&source[..source.len().min(LOGGED_LINE_BYTES)]);
                let reason =
                    format!("column({name}) value is incorrect while strict mode is true, src value is {source}");
                return Err(RowError::Filtered(reason));
            }
            None if !target.column.nullable => {
                let reason = format!(
                    "column({}) values is null while columns is not nullable",
                    target.column.name
                );
                return Err(RowError::Filtered(reason));
            }
            Some(text) if target.is_delimited_key && text.iter().any(|byte| *byte <= KEY_DELIMITER) => {
                let error = DorisError::not_implemented("a byte from 0x00 to 0x02 inside a composite key");
                return Err(RowError::Fatal(error));
            }
            Some(text) if target.column.key => key_bytes += text.len(),
            _ => {}
        }
        row::push(value, out);
    }
    if key_bytes > MAX_KEY_BYTES {
        let error = DorisError::not_implemented(format_args!("a key of over {MAX_KEY_BYTES} bytes"));
        return Err(RowError::Fatal(error));
    }
    Ok(())
}

fn convert<'a>(
    plan: &Plan,
    target: &Target,
    text: Option<&'a [u8]>,
    cast: &'a mut Vec<u8>,
) -> Result<Option<&'a [u8]>, RowError> {
    let Some(mut text) = text else { return Ok(None) };
    let name = &target.column.name;
    let ty = target.column.ty;
    if !matches!(ty, Type::Varchar { .. } | Type::String) {
        cast.clear();
        let cast_text = if plan.input == InputKind::File {
            Type::cast_field
        } else {
            Type::cast
        };
        match cast_text(ty, text, &plan.zone, cast) {
            Some(()) => text = cast,
            None => return Ok(None),
        }
    }
    let limit = match ty {
        Type::Char { bytes } | Type::Varchar { bytes } => bytes as usize,
        Type::String | Type::Json => plan.max_string_bytes,
        _ => return Ok(Some(text)),
    };
    if text.len() > limit && !plan.strict && ty.is_text() {
        text = take_characters(text, limit);
    }
    if text.len() > limit {
        let length = text.len();
        return Err(RowError::Unwritable(format!(
            "column_name[{name}], the length of input is too long than schema. schema length: {limit}; actual length: {length}"
        )));
    }
    Ok(Some(text))
}
