//! Comparisons and choices. A comparison with NULL is false, and so its negation is true.

use std::cmp::Ordering;

use super::node::{Code, Compiled, Frame, Gap, Node, code, map, nullable};
use super::{digits, number};
use crate::model::ColumnType::{self, Date, DateTime, Double, Float, Text};

pub fn not(truth: Code<bool>) -> Code<bool> {
    map(truth, |truth| Ok(!truth))
}

pub fn both(a: Code<bool>, b: Code<bool>) -> Code<bool> {
    code(move |frame| Ok(a(frame)? && b(frame)?))
}

pub fn any(truths: Vec<Code<bool>>) -> Code<bool> {
    code(move |frame| {
        truths
            .iter()
            .map(|truth| truth(frame))
            .find(|truth| !matches!(truth, Ok(false)))
            .unwrap_or(Ok(false))
    })
}

pub fn compare(left: &Node, holds: fn(Ordering) -> bool, right: &Node) -> Compiled<Code<bool>> {
    fn test<T: 'static>(
        (a, b): (Code<T>, Code<T>),
        order: fn(&Frame, T, T) -> Ordering,
        holds: fn(Ordering) -> bool,
    ) -> Code<bool> {
        code(move |frame| {
            let Some(a) = nullable(a(frame))? else { return Ok(false) };
            Ok(nullable(b(frame))?.is_some_and(|b| holds(order(frame, a, b))))
        })
    }
    Ok(match (left, right) {
        (Node::Null, _) | (_, Node::Null) => code(|_| Ok(false)),
        (Node::Time(..), _) | (_, Node::Time(..)) => test((left.time()?, right.time()?), |_, a, b| a.cmp(&b), holds),
        (Node::Text(_), _) => test(
            (left.text()?, right.text()?),
            |frame, a, b| frame.text[a].cmp(&frame.text[b]),
            holds,
        ),
        (Node::Exact(_, a), Node::Exact(_, b)) => {
            let scale = digits::scale(*a).max(digits::scale(*b));
            test((left.exact(scale)?, right.exact(scale)?), |_, a, b| a.cmp(&b), holds)
        }
        _ => {
            // NaN is above every number.
            let order = |_: &Frame, a: f64, b: f64| a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()));
            test((left.float()?, right.float()?), order, holds)
        }
    })
}

/// The value beside the first condition that holds, or else the one value beyond the conditions, or else NULL.
pub fn choose(conditions: Vec<Code<bool>>, values: &[Node]) -> Compiled {
    fn pick<T: 'static>(
        conditions: Vec<Code<bool>>,
        values: &[Node],
        convert: impl Fn(&Node) -> Compiled<Code<T>>,
    ) -> Compiled<Code<T>> {
        let values = values.iter().map(convert).collect::<Compiled<Vec<_>>>()?;
        Ok(code(move |frame| {
            for (index, value) in values.iter().enumerate() {
                if conditions.get(index).map_or(Ok(true), |condition| condition(frame))? {
                    return value(frame);
                }
            }
            Err(Gap::Null)
        }))
    }
    let kinds = values
        .iter()
        .filter(|value| !matches!(value, Node::Null))
        .map(Node::kind);
    Ok(match kinds.reduce(common) {
        None => Node::Null,
        Some(Text) => Node::Text(pick(conditions, values, Node::text)?),
        Some(kind @ (Date | DateTime { .. })) => Node::Time(pick(conditions, values, Node::time)?, kind),
        Some(kind @ (Float | Double)) => number::floating(pick(conditions, values, Node::float)?, kind),
        Some(kind) => number::checked(
            pick(conditions, values, |value| value.exact(digits::scale(kind)))?,
            kind,
        ),
    })
}

/// Values that do not go together are refused when they are converted to this.
fn common(a: ColumnType, b: ColumnType) -> ColumnType {
    match (a, b) {
        (DateTime { precision: a }, DateTime { precision: b }) => DateTime { precision: a.max(b) },
        (time @ DateTime { .. }, _) | (_, time @ DateTime { .. }) => time,
        (Date, _) | (_, Date) => Date,
        (Text, _) | (_, Text) => Text,
        _ => number::common(a, b),
    }
}
