//! Rows as the JSON lines of a load.

mod conversion;
mod document;

use self::conversion::Conversion;
use super::types::LONGEST_VARCHAR;
use super::{DorisColumn, DorisType, Layout, Release, SHARD_COLUMN};
use crate::model::{Cell, ColumnType, TableSchema};

pub(super) const DELETE_SIGN: &str = "__DORIS_DELETE_SIGN__";
/// Doris's primary key index starts each value with this byte or a lower one, and escapes nothing. Inside a VARCHAR
/// that another value follows, such a byte can make two keys one, or break the order of the index.
const KEY_DELIMITER: u8 = 2;
/// Doris parses a FLOAT as a double and rounds that again, which turns this shortest text into the next float.
const DOUBLE_ROUNDED_FLOAT: &[u8] = b"7.038531e-26";
/// The double that equals [`DOUBLE_ROUNDED_FLOAT`], negated.
const NEGATIVE_EXACT_FLOAT: &[u8] = b"-7.038530691851209e-26";

#[derive(Debug, Clone, Copy)]
pub struct Rules {
    pub max_string_bytes: usize,
    /// Deletes carry the old row's values, which a sequence column needs.
    pub full_deletes: bool,
    pub release: Release,
}

/// A value that Doris cannot hold.
#[derive(Debug, PartialEq, Eq)]
pub struct UnsupportedValue {
    /// Its place in the source's row.
    pub column: usize,
    pub reason: String,
    /// How to make Doris hold the value, if there is a way.
    pub remediation: Option<String>,
    /// Doris accepts a load that leaves the column out.
    pub is_optional: bool,
}

#[derive(Clone, Copy)]
enum Form {
    /// Needs neither check nor escape.
    Plain,
    Float {
        allows_non_finite: bool,
    },
    Decimal,
    Date,
    Text {
        max_bytes: usize,
    },
}

/// Text that every line has. Most are short, and a copy of a fixed size takes no call.
enum Snippet {
    Short([u8; 32], usize),
    Long(Vec<u8>),
}

impl Snippet {
    fn new(text: &str) -> Self {
        let mut padded = [0; 32];
        let Some(start) = padded.get_mut(..text.len()) else {
            return Self::Long(text.into());
        };
        start.copy_from_slice(text.as_bytes());
        Self::Short(padded, text.len())
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Short(padded, len) => {
                let end = out.len() + len;
                out.extend_from_slice(padded);
                out.truncate(end);
            }
            Self::Long(text) => out.extend_from_slice(text),
        }
    }
}

struct Field {
    column: usize,
    /// `"name":`
    prefix: Snippet,
    form: Form,
    target: DorisColumn,
    conversion: Option<Conversion>,
    /// It must not hold a byte up to [`KEY_DELIMITER`].
    is_delimited_key: bool,
    /// What a delete says here when it knows nothing. Doris checks a delete like any other row.
    filler: Option<&'static str>,
}

/// Writes one source table's rows for one Doris table. Columns that Doris lacks are left out.
pub struct Encoder {
    fields: Vec<Field>,
    names: Vec<String>,
    /// The rest of a line after the fields, up to the value of the delete sign.
    tail: Snippet,
    full_deletes: bool,
}

impl Encoder {
    pub fn new(schema: &TableSchema, layout: &Layout, shard: Option<&str>, rules: Rules) -> Self {
        let (mut fields, mut names, mut tail) = (Vec::new(), Vec::new(), String::new());
        for (index, source) in schema.columns.iter().enumerate() {
            let Some(column) = layout.column(&source.name) else {
                continue;
            };
            fields.push(Field {
                column: index,
                prefix: Snippet::new(&format!("{}:", quoted(&column.name))),
                form: Form::of(source.kind, &column.kind, rules.max_string_bytes, rules.release),
                target: column.clone(),
                conversion: Conversion::find(source.kind, column),
                is_delimited_key: is_delimited_key(column, layout, rules),
                filler: filler(column),
            });
            names.push(column.name.clone());
        }
        if let Some((shard, column)) = shard.zip(layout.column(SHARD_COLUMN)) {
            tail = format!("{}:{},", quoted(&column.name), quoted(shard));
            names.push(column.name.clone());
        }
        Self {
            fields,
            names,
            tail: Snippet::new(&format!("{tail}\"{DELETE_SIGN}\":")),
            full_deletes: rules.full_deletes,
        }
    }

    /// The Doris columns that it writes.
    pub fn columns(&self) -> &[String] {
        &self.names
    }

    /// Whether the row lacks a cell that Doris needs.
    #[inline]
    pub fn lacks(&self, cells: &[Cell]) -> bool {
        self.fields
            .iter()
            .any(|field| matches!(cells[field.column], Cell::Absent))
    }

    /// Appends a line, and returns how many zero dates became NULL. On an error `out` holds part of a line.
    #[inline]
    pub fn upsert(&self, cells: &[Cell], out: &mut Vec<u8>) -> Result<u64, UnsupportedValue> {
        let mut nulled = 0;
        out.push(b'{');
        for field in &self.fields {
            nulled += u64::from(field.write(cells[field.column], out)?);
        }
        self.end(b"0}\n", out);
        Ok(nulled)
    }

    /// The indexes of the cells that [`upsert`](Self::upsert) writes as NULL.
    pub fn find_zero_dates(&self, cells: &[Cell]) -> impl Iterator<Item = usize> {
        let dates = self
            .fields
            .iter()
            .filter(|field| matches!(field.form, Form::Date))
            .map(|field| field.column);
        dates.filter(|&index| matches!(cells[index], Cell::Value(value) if is_zero_date(value)))
    }

    /// Fails only on the key. Another value that Doris cannot hold is treated as unknown.
    pub fn delete(&self, cells: &[Cell], out: &mut Vec<u8>) -> Result<(), UnsupportedValue> {
        out.push(b'{');
        for field in &self.fields {
            let cell = cells[field.column];
            if field.target.is_key {
                field.write(cell, out)?;
                continue;
            }
            let start = out.len();
            if self.full_deletes && matches!(cell, Cell::Value(_)) {
                match field.write(cell, out) {
                    Ok(_) => continue,
                    Err(_) => out.truncate(start),
                }
            }
            if let Some(filler) = field.filler {
                field.prefix.write(out);
                out.push(b'"');
                out.extend_from_slice(filler.as_bytes());
                out.extend_from_slice(b"\",");
            }
        }
        self.end(b"1}\n", out);
        Ok(())
    }

    #[inline]
    fn end(&self, sign: &[u8; 3], out: &mut Vec<u8>) {
        self.tail.write(out);
        out.extend_from_slice(sign);
    }
}

fn quoted(text: &str) -> serde_json::Value {
    text.into()
}

/// Whether it is a VARCHAR that another key column or a sequence value follows in the primary key index.
fn is_delimited_key(column: &DorisColumn, layout: &Layout, rules: Rules) -> bool {
    let is_last_key = layout.key().last().is_some_and(|last| last.name == column.name);
    let is_followed = !is_last_key || rules.full_deletes;
    column.is_key && is_followed && matches!(column.kind, DorisType::Varchar { .. })
}

fn filler(column: &DorisColumn) -> Option<&'static str> {
    (!column.nullable && !column.is_key).then_some(match column.kind {
        DorisType::Date | DorisType::DateTime { .. } => "1970-01-01",
        DorisType::Other(_) => "[]",
        _ => "0",
    })
}

/// Whether a value reaches Doris as it is.
pub fn is_storable(value: &str, kind: ColumnType) -> bool {
    match Form::of(kind, &DorisType::of(kind, false), usize::MAX, Release::Unknown) {
        Form::Date => is_real_day(value.as_bytes()) == Some(true),
        Form::Plain | Form::Float { .. } | Form::Decimal => is_finite(value.as_bytes()),
        Form::Text { .. } => true,
    }
}

impl Form {
    fn of(source: ColumnType, target: &DorisType, max_string_bytes: usize, release: Release) -> Self {
        match (source, target) {
            (_, DorisType::Varchar { bytes } | DorisType::Char { bytes }) => Self::Text {
                max_bytes: *bytes as usize,
            },
            (ColumnType::Varchar { .. } | ColumnType::Text, _) | (_, DorisType::String) => Self::Text {
                max_bytes: max_string_bytes,
            },
            (ColumnType::Float | ColumnType::Double, DorisType::Float | DorisType::Double) => Self::Float {
                allows_non_finite: release == Release::V4OrLater,
            },
            (ColumnType::Decimal { .. }, _) => Self::Decimal,
            (ColumnType::Date | ColumnType::DateTime { .. }, _) => Self::Date,
            _ => Self::Plain,
        }
    }
}

impl Field {
    /// Writes `"name":value,` and says whether a zero date became NULL.
    #[inline]
    fn write(&self, cell: Cell, out: &mut Vec<u8>) -> Result<bool, UnsupportedValue> {
        self.prefix.write(out);
        let Cell::Value(mut value) = cell else {
            return self.write_null("NULL", out).map(|()| false);
        };
        if let Some(conversion) = &self.conversion {
            self.check_conversion(conversion, value)?;
        }
        match self.form {
            Form::Plain => {}
            Form::Float {
                allows_non_finite: false,
            } if !is_finite(value) => return Err(self.reject_non_finite(value)),
            Form::Float { .. } if self.target.kind == DorisType::Float => value = avoid_double_rounding(value),
            Form::Float { .. } => {}
            Form::Decimal if is_finite(value) => {}
            Form::Decimal => return Err(self.unfit(value, "is not a number that a Doris DECIMAL holds")),
            Form::Date => match is_real_day(value) {
                Some(true) => {}
                Some(false) if self.is_stored_as_null(value) => {
                    return self.write_null("a zero date becomes NULL, which", out).map(|()| true);
                }
                _ => return Err(self.unfit(value, "is not a day from 0000-01-01 to 9999-12-31")),
            },
            Form::Text { max_bytes } if value.len() > max_bytes => {
                return Err(self.reject_long_text(value, max_bytes));
            }
            Form::Text { .. } if has_any(value, |byte| needs_escape(byte) | !byte.is_ascii()) => {
                let text = str::from_utf8(value).map_err(|_| self.unfit(value, "is not UTF-8 text"))?;
                if has_any(value, needs_escape) {
                    self.check_key_bytes(value)?;
                    serde_json::to_writer(&mut *out, text).expect("a vector takes any bytes");
                    out.push(b',');
                    return Ok(false);
                }
            }
            Form::Text { .. } => {}
        }
        out.push(b'"');
        out.extend_from_slice(value);
        out.extend_from_slice(b"\",");
        Ok(false)
    }

    /// `subject` starts the reason if the column is NOT NULL.
    #[inline]
    fn write_null(&self, subject: &str, out: &mut Vec<u8>) -> Result<(), UnsupportedValue> {
        if !self.target.nullable {
            return Err(self.reject_null(subject));
        }
        out.extend_from_slice(b"null,");
        Ok(())
    }

    fn is_stored_as_null(&self, value: &[u8]) -> bool {
        matches!(self.form, Form::Date) && !self.target.is_key && is_zero_date(value)
    }

    #[inline(never)]
    fn check_conversion(&self, conversion: &Conversion, value: &[u8]) -> Result<(), UnsupportedValue> {
        let text = str::from_utf8(value).map_err(|_| self.unfit(value, "is not UTF-8 text"))?;
        if self.is_stored_as_null(value) || conversion.is_lossless(text, &self.target.kind) {
            return Ok(());
        }
        let wider_type = conversion.find_wider_type(text, &self.target);
        let remediation = wider_type.map(|wider_type| format!("change the column in Doris to {wider_type}"));
        let why = format!(
            "cannot be stored unchanged in the Doris column's type, {}",
            self.target.kind
        );
        Err(UnsupportedValue {
            remediation,
            ..self.unfit(value, &why)
        })
    }

    fn check_key_bytes(&self, value: &[u8]) -> Result<(), UnsupportedValue> {
        if self.is_delimited_key && has_any(value, |byte| byte <= KEY_DELIMITER) {
            return Err(self.unfit(
                value,
                "has a byte from 0x00 to 0x02, which Doris uses to delimit key columns",
            ));
        }
        Ok(())
    }

    #[cold]
    fn reject_non_finite(&self, value: &[u8]) -> UnsupportedValue {
        let remediation = Some("upgrade to Doris 4.0 or later".to_owned());
        UnsupportedValue {
            remediation,
            ..self.unfit(value, "is not a finite number, which Doris requires before release 4.0")
        }
    }

    #[cold]
    fn reject_null(&self, subject: &str) -> UnsupportedValue {
        UnsupportedValue {
            column: self.column,
            reason: format!("{subject} cannot be stored in a Doris column that is NOT NULL"),
            remediation: (!self.target.is_key).then(|| "make the column nullable in Doris".to_owned()),
            is_optional: self.is_optional(),
        }
    }

    fn is_optional(&self) -> bool {
        self.target.nullable || self.target.default.is_some()
    }

    #[cold]
    fn unfit(&self, value: &[u8], why: &str) -> UnsupportedValue {
        const SHOWN: usize = 40;
        let more = if value.len() > SHOWN { "..." } else { "" };
        let shown = value[..value.len().min(SHOWN)].escape_ascii();
        let is_optional = self.is_optional();
        UnsupportedValue {
            column: self.column,
            reason: format!("\"{shown}{more}\" {why}"),
            remediation: None,
            is_optional,
        }
    }

    #[cold]
    fn reject_long_text(&self, value: &[u8], max_bytes: usize) -> UnsupportedValue {
        let byte_count = value.len();
        let remediation = if matches!(self.target.kind, DorisType::Varchar { .. } | DorisType::Char { .. }) {
            let can_widen = !self.target.is_key && byte_count <= LONGEST_VARCHAR as usize;
            can_widen.then(|| format!("widen the column in Doris to at least VARCHAR({byte_count})"))
        } else {
            Some("raise `sink.max-string-bytes` together with the BEs' `string_type_length_soft_limit_bytes`".into())
        };
        UnsupportedValue {
            remediation,
            ..self.unfit(value, &format!("has {byte_count} bytes, over the limit of {max_bytes}"))
        }
    }
}

/// Whether a number's text is digits, and not the likes of `NaN` or `-Infinity`.
#[inline]
fn is_finite(number: &[u8]) -> bool {
    number.last().is_some_and(u8::is_ascii_digit)
}

/// Text that Doris parses to the same FLOAT as `number`.
#[inline]
fn avoid_double_rounding(number: &[u8]) -> &[u8] {
    match number {
        DOUBLE_ROUNDED_FLOAT => &NEGATIVE_EXACT_FLOAT[1..],
        [b'-', magnitude @ ..] if magnitude == DOUBLE_ROUNDED_FLOAT => NEGATIVE_EXACT_FLOAT,
        _ => number,
    }
}

/// `0000-00-00`, alone or with a time of all zeros.
pub fn is_zero_date(value: &[u8]) -> bool {
    value.starts_with(b"0000-00-00") && value.iter().all(|byte| b"0-:. ".contains(byte))
}

#[inline]
fn needs_escape(byte: u8) -> bool {
    (byte < 0x20) | (byte == b'"') | (byte == b'\\')
}

/// Looks at whole blocks with no early exit, so that each is one vector operation. The last may overlap the others.
#[inline]
fn has_any(value: &[u8], test: impl Fn(u8) -> bool) -> bool {
    let in_bytes = |bytes: &[u8]| bytes.iter().fold(false, |found, &byte| found | test(byte));
    match value.last_chunk::<16>() {
        Some(last) => in_bytes(last) || value.as_chunks::<16>().0.iter().any(|block| in_bytes(block)),
        None => in_bytes(value),
    }
}

/// `None` for text that is not `YYYY-MM-DD`, alone or with a time; false for a zero or impossible date.
#[inline]
fn is_real_day(value: &[u8]) -> Option<bool> {
    let &[a, b, c, d, b'-', e, f, b'-', g, h, ..] = value else {
        return None;
    };
    if !a.is_ascii_digit() || !value.last()?.is_ascii_digit() {
        return None;
    }
    let pair = |tens: u8, ones: u8| ((tens & 15) * 10 + (ones & 15)) as i8;
    let (year, month, day) = (
        i16::from(pair(a, b)) * 100 + i16::from(pair(c, d)),
        pair(e, f),
        pair(g, h),
    );
    let is_in_every_month = (1..=12).contains(&month) && (1..=28).contains(&day);
    // Doris, like MySQL, has no leap day in the year 0.
    Some(is_in_every_month || (jiff::civil::Date::new(year, month, day).is_ok() && (year, month) != (0, 2)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::schema;

    const RULES: Rules = Rules {
        max_string_bytes: 8,
        full_deletes: false,
        release: Release::Unknown,
    };

    fn line(kind: ColumnType, cell: Cell) -> Result<(String, u64), String> {
        let schema = schema(&[(1, "id", ColumnType::Int), (2, "v", kind)]);
        let encoder = Encoder::new(&schema, &Layout::merging(&[&schema], false).unwrap(), None, RULES);
        let mut out = Vec::new();
        let nulled = encoder
            .upsert(&[Cell::Value(b"1"), cell], &mut out)
            .map_err(|unfit| unfit.reason)?;
        let row: serde_json::Value = serde_json::from_slice(&out).unwrap();
        Ok((row["v"].to_string(), nulled))
    }

    #[test]
    fn lookalikes_of_null_stay_distinct() {
        for text in ["", "NULL", r"\N", "\t", "a\r", "\"\n", "中\0"] {
            assert_eq!(
                line(ColumnType::Text, Cell::Value(text.as_bytes())),
                Ok((quoted(text).to_string(), 0))
            );
        }
        assert_eq!(line(ColumnType::Text, Cell::Null), Ok(("null".into(), 0)));
    }

    #[test]
    fn a_special_character_is_found_at_every_place_and_under_a_name_of_any_length() {
        for (len, special) in (1..50).flat_map(|len| ["\"", "\\", "\n", "é"].map(|special| (len, special))) {
            let name = "n".repeat(len);
            let schema = schema(&[(1, "id", ColumnType::Int), (2, &name, ColumnType::Text)]);
            let rules = Rules {
                max_string_bytes: 100,
                ..RULES
            };
            let encoder = Encoder::new(&schema, &Layout::merging(&[&schema], false).unwrap(), None, rules);
            for at in 0..len {
                let (text, mut out) = ("x".repeat(at) + special + &"x".repeat(len - at - 1), Vec::new());
                encoder
                    .upsert(&[Cell::Value(b"1"), Cell::Value(text.as_bytes())], &mut out)
                    .unwrap();
                assert_eq!(serde_json::from_slice::<serde_json::Value>(&out).unwrap()[&name], text);
            }
        }
    }

    #[test]
    fn zero_dates_become_null_and_are_counted() {
        for date in ["0000-00-00", "0000-00-00 00:00:00", "0000-00-00 00:00:00.000"] {
            assert_eq!(
                line(ColumnType::Date, Cell::Value(date.as_bytes())),
                Ok(("null".into(), 1))
            );
        }
        assert_eq!(
            line(ColumnType::Date, Cell::Value(b"2024-02-29")),
            Ok(("\"2024-02-29\"".into(), 0))
        );
    }

    #[test]
    fn values_that_doris_cannot_hold_are_refused() {
        for (kind, value) in [
            (ColumnType::Date, &b"infinity"[..]),
            (ColumnType::Date, b"0044-03-15 BC"),
            (ColumnType::Date, b"2024-00-09"),
            (ColumnType::Date, b"2023-02-29"),
            (ColumnType::DateTime { precision: 0 }, b"0000-00-00 12:00:00"),
            (ColumnType::DateTime { precision: 0 }, b"10000-01-01 00:00:00"),
            (ColumnType::Decimal { precision: 5, scale: 0 }, b"NaN"),
            (ColumnType::Text, b"123456789"),
            (ColumnType::Text, b"\xff"),
        ] {
            assert!(line(kind, Cell::Value(value)).is_err(), "{}", value.escape_ascii());
        }
    }

    #[test]
    fn nan_and_infinities_are_sent_only_to_doris_4() {
        let schema = schema(&[(1, "id", ColumnType::Int), (2, "v", ColumnType::Double)]);
        let layout = Layout::merging(&[&schema], false).unwrap();
        for release in [Release::Unknown, Release::V2, Release::V3, Release::V4OrLater] {
            let encoder = Encoder::new(&schema, &layout, None, Rules { release, ..RULES });
            for value in ["NaN", "Infinity", "-Infinity"] {
                let outcome = encoder.upsert(&[Cell::Value(b"1"), Cell::Value(value.as_bytes())], &mut Vec::new());
                assert_eq!(outcome.is_ok(), release == Release::V4OrLater, "{value} on {release:?}");
            }
        }
    }

    #[test]
    fn a_delimiter_byte_is_rejected_only_where_another_value_follows_it_in_the_index() {
        let text = ColumnType::Varchar { chars: 4 };
        let schema = schema(&[(1, "id", text), (2, "v", text)]);
        let is_accepted = |key: &[u8], shard: Option<&str>, full_deletes| {
            let layout = Layout::merging(&[&schema], shard.is_some()).unwrap();
            let encoder = Encoder::new(&schema, &layout, shard, Rules { full_deletes, ..RULES });
            encoder
                .upsert(&[Cell::Value(key), Cell::Value(b"\x02")], &mut Vec::new())
                .is_ok()
        };
        assert!(is_accepted(b"a\x02", None, false));
        assert!(is_accepted(b"a\x03", Some("east"), true));
        assert!(!is_accepted(b"a\x02", Some("east"), false));
        assert!(!is_accepted(b"a\0", None, true));
    }

    #[test]
    fn a_delete_fills_the_not_null_columns_of_a_users_table() {
        let schema = schema(&[
            (1, "id", ColumnType::Int),
            (2, "v", ColumnType::Date),
            (3, "w", ColumnType::Int),
        ]);
        let mut layout = Layout::merging(&[&schema], false).unwrap();
        layout.columns[1].nullable = false;
        let mut out = Vec::new();

        let encoder = Encoder::new(&schema, &layout, None, RULES);
        encoder
            .delete(&[Cell::Value(b"1"), Cell::Absent, Cell::Value(b"2")], &mut out)
            .unwrap();

        assert_eq!(
            out,
            b"{\"id\":\"1\",\"v\":\"1970-01-01\",\"__DORIS_DELETE_SIGN__\":1}\n"
        );
    }
}
