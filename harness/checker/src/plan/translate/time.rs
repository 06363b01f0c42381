//! Functions of dates and times. Sessions run in UTC, and zones are spelled out as offsets, so that a server needs no
//! time zone tables.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use sqlparser::ast::Expr;

use super::date_pattern::DateParser;
use super::functions::constant;
use super::{Obstacle, Translated, Translator, Typed, typed, unsupported};
use crate::Zone;
use crate::kind::Kind;

const DATE: &str = "yyyy-MM-dd";
const DATE_AND_TIME: &str = "yyyy-MM-dd HH:mm:ss";
const LAST_YEAR_OF_TRANSITIONS: i16 = 2100;
/// The replicator computes with an instant's local time, and Flink CDC with the instant.
const WALL_CLOCK_REASON: &str = "an instant whose local time gives another result";
const LOCAL: Kind = Kind::DateTime { digits: 6 };
const INSTANT: Kind = Kind::Instant { digits: 6 };

#[derive(Clone, Copy, PartialEq)]
enum Toward {
    Local,
    Utc,
}

impl Translator<'_> {
    /// `None` if there is no such function.
    pub(super) fn time_function(&self, name: &str, arguments: &[&Expr]) -> Option<Translated> {
        let pattern =
            |given: &[&Expr], default: &str| given.first().map_or(Ok(default.to_owned()), |given| constant(given));
        let local = |expr: &Expr| self.local(self.translate(expr)?);
        let parse_moment = |text: &Expr, format: &[&Expr]| {
            self.parse_date(
                &self.text(text)?,
                &pattern(format, DATE_AND_TIME)?,
                DateParser::SimpleDateFormat,
            )
        };
        let translate = || match (name, arguments) {
            ("DATE_FORMAT", [moment, format]) => self.format_date(&local(moment)?.sql, &constant(format)?).map(Some),
            ("DATE_FORMAT_TZ", [moment, format @ .., zone]) => {
                let Ok(Zone(zone)) = constant(zone)?.parse() else {
                    return unsupported(zone);
                };
                let elsewhere = Translator {
                    site: super::Site {
                        zone: &zone,
                        ..self.site
                    },
                    ..*self
                };
                self.format_date(
                    &elsewhere.local(self.translate(moment)?)?.sql,
                    &pattern(format, DATE_AND_TIME)?,
                )
                .map(Some)
            }
            ("TO_DATE", [text, format @ ..]) => {
                let moment = self.parse_date(
                    &self.text(text)?,
                    &pattern(format, DATE)?,
                    DateParser::DateTimeFormatter,
                )?;
                typed(Kind::Date, format!("CAST({moment} AS DATE)")).map(Some)
            }
            ("TO_TIMESTAMP", [text, format @ ..]) => typed(LOCAL, parse_moment(text, format)?).map(Some),
            ("TO_TIMESTAMP_LTZ", [count, digits @ ..]) if self.translate(count)?.kind == Kind::Integer => {
                let micros = if pattern(digits, "3")? == "0" { 1_000_000 } else { 1000 };
                typed(
                    INSTANT,
                    self.add(
                        &self.epoch(),
                        &format!("({} * {micros})", self.translate(count)?.sql),
                        "MICROSECOND",
                    ),
                )
                .map(Some)
            }
            ("FROM_UNIXTIME", [seconds, format @ ..]) => {
                let utc = self.add(&self.epoch(), &self.translate(seconds)?.sql, "SECOND");
                self.format_date(&self.shift(&utc, Toward::Local), &pattern(format, DATE_AND_TIME)?)
                    .map(Some)
            }
            ("UNIX_TIMESTAMP", [text, format @ ..]) => {
                let utc = self.shift(&parse_moment(text, format)?, Toward::Utc);
                self.difference("SECOND", &self.epoch(), &utc).map(Some)
            }
            ("DATE_ADD", [moment, days]) => self
                .format_date(&self.add(&local(moment)?.sql, &self.translate(days)?.sql, "DAY"), DATE)
                .map(Some),
            ("TIMESTAMPADD", [unit, count, moment]) => self
                .add_to_moment(self.translate(moment)?, &self.translate(count)?.sql, unit_name(unit)?)
                .map(Some),
            ("TIMESTAMPDIFF" | "TIMESTAMP_DIFF", [unit, from, to]) => {
                let from = self.convert_to_utc(self.translate(from)?)?;
                let to = self.convert_to_utc(self.translate(to)?)?;
                self.difference(unit_name(unit)?, &from, &to).map(Some)
            }
            _ => Ok(None),
        };
        translate().transpose()
    }

    fn epoch(&self) -> String {
        "TIMESTAMP '1970-01-01 00:00:00'".into()
    }

    fn without_zone(&self, sql: &str) -> String {
        format!("CAST({sql} AS {})", self.either("DATETIME(6)", "timestamp"))
    }

    /// The wall clock of the pipeline's zone.
    pub(super) fn local(&self, Typed { sql, kind }: Typed) -> Translated {
        match kind {
            Kind::Instant { .. } => typed(LOCAL, self.shift(&self.without_zone(&sql), Toward::Local)),
            Kind::Date | Kind::DateTime { .. } | Kind::Text => typed(LOCAL, self.without_zone(&sql)),
            _ => unsupported("a date from a value of this type"),
        }
    }

    fn has_clock_changes(&self) -> bool {
        self.site.zone.following(Timestamp::MIN).next().is_some()
    }

    fn convert_to_utc(&self, moment: Typed) -> Result<String, Obstacle> {
        if !matches!(moment.kind, Kind::Instant { .. }) {
            return Ok(self.shift(&self.local(moment)?.sql, Toward::Utc));
        }
        let utc = self.without_zone(&moment.sql);
        if self.has_clock_changes() {
            let round_trip = self.shift(&self.shift(&utc, Toward::Local), Toward::Utc);
            self.note_ambiguity(format!("({round_trip} <> {utc})"), WALL_CLOCK_REASON);
        }
        Ok(utc)
    }

    /// Hours and less are elapsed time. Days and more move the calendar, which for an instant is UTC's.
    fn add_to_moment(&self, moment: Typed, count: &str, unit: &str) -> Translated {
        let is_elapsed_time = matches!(unit, "SECOND" | "MINUTE" | "HOUR");
        if matches!(moment.kind, Kind::Instant { .. }) {
            let sum = self.add(&self.convert_to_utc(moment.clone())?, count, unit);
            if !is_elapsed_time {
                let local_sum = self.add(&self.local(moment)?.sql, count, unit);
                self.note_ambiguity(
                    format!("({} <> {local_sum})", self.shift(&sum, Toward::Local)),
                    WALL_CLOCK_REASON,
                );
            }
            return typed(INSTANT, sum);
        }
        if is_elapsed_time && self.has_clock_changes() {
            let sum = self.add(&self.convert_to_utc(moment)?, count, unit);
            return typed(LOCAL, self.shift(&sum, Toward::Local));
        }
        typed(LOCAL, self.add(&self.local(moment)?.sql, count, unit))
    }

    /// A local time that is repeated or skipped takes the offset from before the change, as in Java.
    fn shift(&self, moment: &str, toward: Toward) -> String {
        let zone = self.site.zone;
        let sign = if toward == Toward::Local { 1 } else { -1 };
        let mut offset = zone.to_offset(Timestamp::MIN);
        let mut shifts = vec![sign * offset.seconds()];
        let mut boundaries = Vec::new();
        for change in zone.following(Timestamp::MIN) {
            let clock_offset = if toward == Toward::Local {
                Offset::UTC
            } else {
                offset.max(change.offset())
            };
            let boundary = clock_offset.to_datetime(change.timestamp());
            if boundary.year() > LAST_YEAR_OF_TRANSITIONS {
                let is_later = format!("({moment} >= {})", format_moment(boundary));
                self.note_ambiguity(is_later, "a time after 2100, for which clock changes are not computed");
                break;
            }
            offset = change.offset();
            shifts.push(sign * offset.seconds());
            boundaries.push(boundary);
        }
        self.add(moment, &self.select_shift(moment, &boundaries, &shifts), "SECOND")
    }

    /// SQL for the item of `shifts` whose index is the number of `boundaries` up to `moment`.
    fn select_shift(&self, moment: &str, boundaries: &[DateTime], shifts: &[i32]) -> String {
        let shifts = shifts.iter().map(i32::to_string).collect::<Vec<_>>().join(", ");
        if boundaries.is_empty() {
            return format!("({shifts})");
        }
        let format_boundary = |boundary: &DateTime| {
            let literal = format_moment(*boundary);
            self.either(format!("TO_SECONDS({literal})"), literal)
        };
        let boundaries = boundaries.iter().map(format_boundary).collect::<Vec<_>>().join(", ");
        self.either(
            format!("CAST(ELT(INTERVAL(TO_SECONDS({moment}), {boundaries}) + 1, {shifts}) AS SIGNED)"),
            format!("(ARRAY[{shifts}])[width_bucket({moment}, ARRAY[{boundaries}]) + 1]"),
        )
    }

    fn add(&self, moment: &str, count: &str, unit: &str) -> String {
        self.either(
            format!("({moment} + INTERVAL {count} {unit})"),
            format!("({moment} + {count} * INTERVAL '1 {unit}')"),
        )
    }

    /// Whole units, toward zero. For months and years Flink subtracts the calendar's numbers instead.
    fn difference(&self, unit: &str, from: &str, to: &str) -> Translated {
        let pages = |field| format!("(extract({field} FROM {to}) - extract({field} FROM {from}))");
        let elapsed = |seconds| {
            let postgres = format!("trunc(extract(epoch FROM {to} - {from}) / {seconds})");
            self.either(format!("TIMESTAMPDIFF({unit}, {from}, {to})"), postgres)
        };
        let count = match unit {
            "YEAR" => pages("year"),
            "MONTH" => format!("({} * 12 + {})", pages("year"), pages("month")),
            "DAY" => elapsed(86_400),
            "HOUR" => elapsed(3600),
            "MINUTE" => elapsed(60),
            _ => elapsed(1),
        };
        typed(Kind::Integer, count + self.either("", "::int8"))
    }
}

fn format_moment(moment: DateTime) -> String {
    format!("TIMESTAMP '{} {}'", moment.date(), moment.time())
}

fn unit_name(expr: &Expr) -> Result<&'static str, Obstacle> {
    let given = constant(expr)?.to_ascii_uppercase();
    ["SECOND", "MINUTE", "HOUR", "DAY", "MONTH", "YEAR"]
        .into_iter()
        .find(|unit| *unit == given)
        .map_or_else(|| unsupported(given), Ok)
}
