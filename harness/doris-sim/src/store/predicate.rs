//! A condition bound to columns: its truth for a row, and the key ranges outside which it is false.

use super::schema::{Column, Schema, find_column};
use crate::error::{Outcome, doris_error, require};
use crate::sql::{Comparison, Condition, Literal, Model};
use crate::value::key::KeyRange;
use crate::value::{self, Type, key};

const MAX_RANGES: usize = 100_000;

pub enum Predicate {
    Compare {
        column: Column,
        comparison: Comparison,
        value: Vec<u8>,
        as_type: Type,
    },
    IsNull(Column),
    Like(Column, Vec<char>),
    /// `None` is SQL's unknown.
    Constant(Option<bool>),
    Not(Box<Predicate>),
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
}

impl Predicate {
    pub fn bind(condition: &Condition, columns: &[Column]) -> Outcome<Self> {
        let each = |conditions: &[Condition]| {
            conditions
                .iter()
                .map(|one| Self::bind(one, columns))
                .collect::<Outcome<_>>()
        };
        Ok(match condition {
            Condition::Compare(name, comparison, literal) => {
                Self::compare(find_column(columns, name)?, *comparison, literal)?
            }
            Condition::IsNull(name) => Self::IsNull(find_column(columns, name)?.clone()),
            Condition::Like(name, pattern) => {
                Self::Like(find_column(columns, name)?.clone(), pattern.chars().collect())
            }
            Condition::Constant(truth) => Self::Constant(Some(*truth)),
            Condition::Not(inner) => Self::Not(Box::new(Self::bind(inner, columns)?)),
            Condition::All(one) | Condition::Any(one) if one.len() == 1 => Self::bind(&one[0], columns)?,
            Condition::All(terms) => Self::All(each(terms)?),
            Condition::Any(alternatives) => Self::Any(each(alternatives)?),
        })
    }

    fn compare(column: &Column, comparison: Comparison, literal: &Literal) -> Outcome<Self> {
        require!(
            column.ty != Type::Json,
            "comparison predicate could not contains json type: {}",
            column.name
        );
        let Some(text) = literal.text().map(str::as_bytes) else {
            return Ok(Self::Constant(None));
        };
        let (as_type, value) = match column.ty {
            ty if ty.is_time() => {
                let value = Type::DateTime { scale: 6 }.value_of(text);
                (
                    ty,
                    value.ok_or_else(|| doris_error!("date/datetime literal [{}] is invalid", text.escape_ascii()))?,
                )
            }
            ty if ty.is_text() && matches!(literal, Literal::Text(_)) => (ty, text.to_vec()),
            ty @ (Type::Boolean | Type::Integer { .. } | Type::Decimal { .. }) if value::is_plain_number(text) => {
                (ty, text.to_vec())
            }
            _ if value::to_float(text).is_some() => (Type::Double, text.to_vec()),
            _ => return Ok(Self::Constant(None)),
        };
        Ok(Self::Compare {
            column: column.clone(),
            comparison,
            value,
            as_type,
        })
    }

    pub fn holds<'a>(&'a self, read: &dyn Fn(&'a Column) -> Option<&'a [u8]>) -> bool {
        self.truth(read) == Some(true)
    }

    fn truth<'a>(&'a self, read: &dyn Fn(&'a Column) -> Option<&'a [u8]>) -> Option<bool> {
        let decide = |parts: &'a [Self], decisive: bool| {
            let mut result = Some(!decisive);
            for part in parts {
                match part.truth(read) {
                    Some(truth) if truth == decisive => return Some(decisive),
                    Some(_) => {}
                    None => result = None,
                }
            }
            result
        };
        match self {
            Self::Compare {
                column,
                comparison,
                value,
                as_type,
            } => {
                let order = as_type.compare(read(column)?, value);
                Some(match comparison {
                    Comparison::Equal => order.is_eq(),
                    Comparison::NotEqual => order.is_ne(),
                    Comparison::Less => order.is_lt(),
                    Comparison::AtMost => order.is_le(),
                    Comparison::Greater => order.is_gt(),
                    Comparison::AtLeast => order.is_ge(),
                })
            }
            Self::IsNull(column) => Some(read(column).is_none()),
            Self::Like(column, pattern) => Some(like(str::from_utf8(read(column)?).ok()?, pattern)),
            Self::Constant(truth) => *truth,
            Self::Not(inner) => inner.truth(read).map(|truth| !truth),
            Self::All(terms) => decide(terms, false),
            Self::Any(alternatives) => decide(alternatives, true),
        }
    }

    /// Ascending, disjoint ranges that hold every matching row, and whether they hold no other.
    pub fn ranges(&self, schema: &Schema, prefix: &[u8]) -> (Vec<KeyRange>, bool) {
        let mut exact = true;
        let cases = self.cases(&mut exact);
        let mut ranges: Vec<_> = cases
            .iter()
            .map(|bounds| range(bounds, schema, prefix, &mut exact))
            .collect();
        ranges.retain(|range| range.start < range.end);
        ranges.sort_unstable_by(|a, b| a.start.cmp(&b.start));
        ranges.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            if overlaps && next != kept {
                kept.end = kept.end.clone().max(next.end.clone());
                kept.single = false;
            }
            overlaps
        });
        (ranges, exact)
    }

    /// The predicate as alternatives, each a list of bounds on key columns. Whatever cannot be
    /// put that way is taken as true, which clears `exact`.
    fn cases(&self, exact: &mut bool) -> Vec<Vec<Bound>> {
        match self {
            Self::Constant(Some(true)) => vec![Vec::new()],
            Self::Constant(_) => Vec::new(),
            Self::Any(alternatives) => {
                let cases: Vec<_> = alternatives
                    .iter()
                    .flat_map(|alternative| alternative.cases(exact))
                    .collect();
                if cases.iter().any(Vec::is_empty) {
                    vec![Vec::new()]
                } else {
                    cases
                }
            }
            Self::All(terms) => terms.iter().fold(vec![Vec::new()], |so_far, term| {
                let cases = term.cases(exact);
                if so_far.len() * cases.len() > MAX_RANGES {
                    *exact = false;
                    return so_far;
                }
                so_far
                    .iter()
                    .flat_map(|left| cases.iter().map(move |right| [left.as_slice(), right].concat()))
                    .collect()
            }),
            _ => {
                let bound = self.bound();
                *exact &= bound.is_some();
                vec![bound.into_iter().collect()]
            }
        }
    }

    fn bound(&self) -> Option<Bound> {
        let (column, comparison, value) = match self {
            Self::IsNull(column) => (column, Comparison::Equal, None),
            Self::Not(inner) => match &**inner {
                Self::IsNull(column) => (column, Comparison::Greater, None),
                _ => return None,
            },
            Self::Compare {
                column,
                comparison,
                value,
                as_type,
            } if *as_type == column.ty => {
                let stored = if column.ty.is_text() {
                    value.clone()
                } else {
                    column.ty.value_of(value)?
                };
                (
                    column,
                    *comparison,
                    Some(Some(stored).filter(|stored| column.ty.compare(stored, value).is_eq())?),
                )
            }
            _ => return None,
        };
        let mut bytes = Vec::new();
        let usable = column.key && comparison != Comparison::NotEqual;
        usable.then(|| key::push(column.ty, value.as_deref(), &mut bytes))?;
        Some(Bound {
            slot: column.slot,
            comparison,
            bytes,
        })
    }
}

#[derive(Clone)]
struct Bound {
    slot: usize,
    comparison: Comparison,
    bytes: Vec<u8>,
}

fn range(bounds: &[Bound], schema: &Schema, prefix: &[u8], exact: &mut bool) -> KeyRange {
    use Comparison::{AtLeast, AtMost, Equal, Greater, Less};
    let mut fixed = prefix.to_vec();
    let mut used = 0;
    for column in schema.keys() {
        let mut find = |wanted: &[Comparison]| {
            bounds
                .iter()
                .find(|bound| bound.slot == column.slot && wanted.contains(&bound.comparison))
                .inspect(|_| used += 1)
        };
        if let Some(equal) = find(&[Equal]) {
            fixed.extend_from_slice(&equal.bytes);
            continue;
        }
        let low = find(&[Greater, AtLeast]);
        let high = find(&[Less, AtMost]);
        let edge = |bound: &Bound| {
            let past: &[u8] = if matches!(bound.comparison, Greater | AtMost) {
                &[key::PAST]
            } else {
                &[]
            };
            [fixed.as_slice(), &bound.bytes, past].concat()
        };
        let lowest: &[u8] = if high.is_some() { &[key::PRESENT] } else { &[] };
        *exact &= used == bounds.len();
        return KeyRange {
            start: low.map_or_else(|| [fixed.as_slice(), lowest].concat(), edge),
            end: high.map_or_else(|| [fixed.as_slice(), &[key::PAST]].concat(), edge),
            single: false,
        };
    }
    *exact &= used == bounds.len();
    KeyRange {
        end: [fixed.as_slice(), &[key::PAST]].concat(),
        start: fixed,
        single: schema.model != Model::Duplicate,
    }
}

pub fn like(text: &str, pattern: &[char]) -> bool {
    match pattern {
        [] => text.is_empty(),
        ['%', rest @ ..] => (0..=text.len())
            .filter_map(|at| text.get(at..))
            .any(|tail| like(tail, rest)),
        ['_', rest @ ..] => text.strip_prefix(|_| true).is_some_and(|tail| like(tail, rest)),
        ['\\', letter, rest @ ..] | [letter, rest @ ..] => {
            text.strip_prefix(*letter).is_some_and(|tail| like(tail, rest))
        }
    }
}
