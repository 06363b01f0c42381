//! Why two cells that are not the same bytes may still be the same change.
//!
//! A loss is named only when the target's type or a known rendering accounts for it. A value that the target could
//! have held exactly is simply different.

use base64::prelude::{BASE64_STANDARD, Engine};
use bigdecimal::{BigDecimal, RoundingMode};

use super::clock::{self, Interval};
use super::json::{self, Numbers};
use super::number::{list_widened_values, read_float};
use super::{Rule, binary, geometry, moment, parse, put};
use crate::kind::Kind;
use crate::row::Cell;
use crate::{Loss, Tolerance};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Explanation {
    Equal(Tolerance),
    Lossy(Loss),
}

use Explanation::{Equal, Lossy};

impl Rule {
    pub(crate) fn explain(&self, source: Cell<'_>, target: Cell<'_>) -> Option<Explanation> {
        let Cell::Value(source) = source else { return None };
        match (self.domain, target) {
            (Kind::Date | Kind::DateTime { .. } | Kind::Instant { .. }, _) => {
                self.explain_moment(source, target).map(Lossy)
            }
            (Kind::Float { .. } | Kind::Double, _) => self.explain_float(read_float(source)?, target),
            (Kind::Boolean | Kind::Integer | Kind::Decimal { .. }, Cell::Value(target)) => {
                self.explain_number(source, target)
            }
            (Kind::Bytes { .. }, _) if self.target.is_text() => {
                is_plain_hex(source, target).then_some(Equal(Tolerance::BinaryAsText))
            }
            (Kind::ObjectName, Cell::Value(target)) => {
                let is_same_object = strip_default_schema(source)? == strip_default_schema(target)?;
                is_same_object.then_some(Equal(Tolerance::DefaultSchema))
            }
            (Kind::Bits { width: None, .. }, Cell::Verbatim(target)) => {
                let mut digits = Vec::new();
                binary::write_bits(Kind::Text, Some(source.len() as u32), target, &mut digits)?;
                (digits == source).then_some(Lossy(Loss::BitLength))
            }
            (Kind::Time { digits }, Cell::Value(target)) => {
                // Flink CDC writes times as text with three digits.
                let kept = if self.target.is_text() {
                    3
                } else {
                    self.target.second_digits()?
                };
                let cut = kept < digits && is_coarser(clock::read_time(source)?, clock::read_time(target)?, kept);
                cut.then_some(Lossy(Loss::FractionalSeconds))
            }
            (Kind::Interval, Cell::Value(target)) if self.target == Kind::Integer => Interval::read(source)?
                .averages_to(&Interval::read(target)?)
                .then_some(Lossy(Loss::IntervalAsMicroseconds)),
            (Kind::Json, Cell::Value(target)) if self.target == Kind::Json => self.explain_json(source, target),
            (Kind::Geometry { packed: false }, Cell::Value(target)) if self.target.is_text() => {
                geometry::is_flattened(source, target).then_some(Lossy(Loss::FlattenedGeometry))
            }
            _ => None,
        }
    }

    fn explain_moment(&self, source: &[u8], target: Cell<'_>) -> Option<Loss> {
        match target {
            Cell::Null if moment::is_all_zero(source) => Some(Loss::ZeroDate),
            Cell::Null => moment::is_impossible(source).then_some(Loss::ImpossibleDate),
            Cell::Verbatim(local) => {
                let is_instant = matches!(self.domain, Kind::Instant { .. });
                let repeated =
                    is_instant && moment::readings(&self.setting.zone, local)?.contains(&moment::read(source)?);
                repeated.then_some(Loss::AmbiguousLocalTime)
            }
            Cell::Value(target) if moment::is_impossible(source) => {
                (moment::read(target)? == moment::EPOCH).then_some(Loss::ZeroDateAsEpoch)
            }
            Cell::Value(target) if moment::has_moved_century(source, target) => Some(Loss::TwoDigitYear),
            Cell::Value(target) => {
                let kept = self
                    .target
                    .second_digits()
                    .filter(|&kept| Some(kept) < self.source.second_digits())?;
                // From before any date, so that cutting digits always goes down.
                let origin = jiff::civil::DateTime::MIN;
                let micros = |text| Some(moment::read(text)?.duration_since(origin).as_micros());
                is_coarser(micros(source)?, micros(target)?, kept).then_some(Loss::FractionalSeconds)
            }
        }
    }

    fn explain_json(&self, source: &[u8], target: &[u8]) -> Option<Explanation> {
        let (copy, original) = if self.setting.source_is_copy {
            (source, target)
        } else {
            (target, source)
        };
        if self.setting.rounding.json_numbers && rewrite_json(original, Numbers::Rounded)? == copy {
            let is_stored_exactly = rewrite_json(original, Numbers::Stored)? == original;
            return Some(if is_stored_exactly {
                Equal(Tolerance::DorisFloatText)
            } else {
                Lossy(Loss::JsonNumber)
            });
        }
        let has_same_doubles = rewrite_json(source, Numbers::AsDoubles)? == rewrite_json(target, Numbers::AsDoubles)?;
        has_same_doubles.then_some(Lossy(Loss::JsonNumber))
    }

    fn explain_number(&self, source: &[u8], target: &[u8]) -> Option<Explanation> {
        let loss = match self.target {
            Kind::Boolean => (source != b"0" && target == b"1").then_some(Loss::IntegerAsBoolean),
            Kind::Decimal { scale: Some(scale) } => is_rescaled(source, target, scale)?.then_some(Loss::DecimalScale),
            Kind::Float { .. } | Kind::Double => {
                let read = |text| {
                    if self.target == Kind::Double {
                        parse::<f64>(text)
                    } else {
                        parse::<f32>(text).map(f64::from)
                    }
                };
                let row_history = read(source)?;
                let shown = read(target)?;
                (row_history == shown || self.as_shown(row_history, self.target) == shown)
                    .then_some(Loss::FloatPrecision)
            }
            _ => None,
        };
        loss.map(Lossy)
    }

    fn explain_float(&self, source: f64, target: Cell<'_>) -> Option<Explanation> {
        let target = match target {
            Cell::Null => return None,
            Cell::Value(bytes) => read_float(bytes)?,
            // The largest double, cut to 16 digits, is out of range.
            Cell::Verbatim(text) => {
                let cut = parse::<BigDecimal>(text)? == format!("{source:.15e}").parse::<BigDecimal>().ok()?;
                return (cut && self.setting.rounding.floats).then_some(Equal(Tolerance::DorisFloatText));
            }
        };
        let (copy, original, copy_kind) = if self.setting.source_is_copy {
            (source, target, self.source)
        } else {
            (target, source, self.target)
        };
        let is_copy_of = |row_history: f64| row_history == copy || self.as_shown(row_history, copy_kind) == copy;
        if source == target {
            Some(Equal(Tolerance::SignedZero))
        } else if is_copy_of(original) {
            Some(Equal(Tolerance::DorisFloatText))
        } else if let (Kind::Float { scale }, false) = (self.source, matches!(self.target, Kind::Float { .. })) {
            let widened =
                list_widened_values(source, scale).any(|row_history| row_history == target || is_copy_of(row_history));
            widened.then_some(Equal(Tolerance::FloatWidened))
        } else {
            let narrowed =
                self.source == Kind::Double && matches!(self.target, Kind::Float { .. }) && (source as f32).is_finite();
            (narrowed && self.as_shown(f64::from(source as f32), self.target) == target)
                .then_some(Lossy(Loss::FloatPrecision))
        }
    }

    /// What is read back from a column of `kind` that holds `value`.
    fn as_shown(&self, value: f64, kind: Kind) -> f64 {
        let shown = match kind {
            _ if !self.setting.rounding.floats => None,
            Kind::Float { .. } => format!("{value:.6e}").parse::<f32>().ok().map(f64::from),
            Kind::Double => format!("{value:.15e}").parse().ok(),
            _ => None,
        };
        shown.filter(|shown| shown.is_finite()).unwrap_or(value)
    }

    /// Appends as much of the cell as `explain` never forgives. It only narrows the search for a keyless row's partner.
    pub(crate) fn write_likeness(&self, cell: Cell<'_>, out: &mut Vec<u8>) {
        let Cell::Value(value) = cell else { return };
        let is_number_kept = matches!(
            (self.source, self.target),
            (_, Kind::Text) | (Kind::Integer, Kind::Integer)
        ) || self.source == self.target;
        match self.domain {
            Kind::Text | Kind::Padded | Kind::Hstore | Kind::Array { .. } => out.extend_from_slice(value),
            Kind::Boolean | Kind::Integer | Kind::Decimal { .. } if is_number_kept => out.extend_from_slice(value),
            Kind::Float { .. } | Kind::Double => {
                let narrow = read_float(value).unwrap_or_default() as f32;
                put(out, format_args!("{:.6e}", narrow.abs()));
            }
            _ => {}
        }
    }
}

/// Whether `target` is `source` cut or rounded to `digits` of a second. Both are microseconds.
fn is_coarser(source: i128, target: i128, digits: u8) -> bool {
    let unit = 10_i128.pow(6_u32.saturating_sub(digits.into()));
    [0, source.signum() * unit / 2]
        .iter()
        .any(|half| (source + half) / unit * unit == target)
}

fn is_rescaled(source: &[u8], target: &[u8], scale: u8) -> Option<bool> {
    let (source, target): (BigDecimal, BigDecimal) = (parse(source)?, parse(target)?);
    let modes = [RoundingMode::HalfUp, RoundingMode::Down];
    Some(
        modes
            .into_iter()
            .any(|mode| source.with_scale_round(scale.into(), mode) == target),
    )
}

/// Hexadecimal text may have been read as base64, which can be undone exactly.
fn is_plain_hex(source: &[u8], target: Cell<'_>) -> bool {
    let text = match target {
        Cell::Null => return false,
        Cell::Value(decoded) => BASE64_STANDARD.encode(decoded).into_bytes(),
        Cell::Verbatim(text) => text.to_vec(),
    };
    hex::decode(text).is_ok_and(|bytes| bytes == source)
}

/// `public.f(public.t)` as `f(t)`.
fn strip_default_schema(name: &[u8]) -> Option<String> {
    let parts = str::from_utf8(name).ok()?.split_inclusive(['(', ',']);
    Some(parts.map(|part| part.strip_prefix("public.").unwrap_or(part)).collect())
}

fn rewrite_json(document: &[u8], numbers: Numbers) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    json::write(document, numbers, &mut out).map(|()| out)
}
