//! GTIDs as positions, and positions as the servers write them.
//!
//! A MariaDB origin is a domain and a server id. A MySQL origin is a server's UUID, or a hash of UUID and tag.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_128;

use crate::model::{Origin, Position, Span};

pub fn mariadb(domain: u32, server: u32, sequence: u64) -> Span {
    Span::through(Origin::from(domain) << 32 | Origin::from(server), sequence)
}

pub fn domain(span: &Span) -> u32 {
    (span.origin >> 32) as u32
}

/// The newest transaction of each domain, which is how MariaDB is told where to resume.
pub fn newest_by_domain(position: &Position) -> Position {
    let mut newest = BTreeMap::new();
    for span in position.spans() {
        let known: &mut Span = newest.entry(domain(span)).or_insert(*span);
        if known.last < span.last {
            *known = *span;
        }
    }
    newest.into_values().collect()
}

/// Unlike `covers`, this does not ask `position` to name the servers that wrote a domain before it began.
pub fn reaches_in_every_domain(position: &Position, other: &Position) -> bool {
    let reaches = |goal: &Span| {
        position
            .spans()
            .iter()
            .any(|span| domain(span) == domain(goal) && span.last >= goal.last)
    };
    other.spans().iter().all(reaches)
}

/// The MariaDB `position` with the domain of `txn` moved to just before `txn`.
pub fn rewind_domain(position: &Position, txn: Span) -> Position {
    let other_domains = position
        .spans()
        .iter()
        .copied()
        .filter(|span| domain(span) != domain(&txn));
    other_domains
        .chain([Span::through(txn.origin, txn.last.saturating_sub(1))])
        .collect()
}

/// The MySQL `position` without `txn`.
pub fn remove_transaction(position: &Position, txn: Span) -> Position {
    let mut rest = Position::default();
    for &span in position.spans() {
        if span.origin != txn.origin || !(span.first..=span.last).contains(&txn.last) {
            rest.add(span);
            continue;
        }
        if span.first < txn.last {
            rest.add(Span {
                last: txn.last - 1,
                ..span
            });
        }
        if txn.last < span.last {
            rest.add(Span {
                first: txn.last + 1,
                ..span
            });
        }
    }
    rest
}

pub fn parse_mariadb(text: &str) -> Option<Position> {
    let gtid = |gtid: &str| match gtid.split('-').collect::<Vec<_>>()[..] {
        [domain, server, sequence] => Some(mariadb(
            domain.parse().ok()?,
            server.parse().ok()?,
            sequence.parse().ok()?,
        )),
        _ => None,
    };
    items(text).map(gtid).collect()
}

pub fn write_mariadb(position: &Position) -> String {
    let gtid = |span: &Span| format!("{}-{}-{}", domain(span), span.origin as u32, span.last);
    newest_by_domain(position)
        .spans()
        .iter()
        .map(gtid)
        .collect::<Vec<_>>()
        .join(",")
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Remembers what the hashed origins stand for. A server names all of its own in `gtid_executed`.
#[derive(Default)]
pub struct Tags(Mutex<HashMap<Origin, (Uuid, String)>>);

impl Tags {
    pub fn origin(&self, uuid: Uuid, tag: Option<&str>) -> Origin {
        let Some(tag) = tag.map(str::to_ascii_lowercase) else {
            return uuid.as_u128();
        };
        let origin = xxh3_128(&[uuid.as_bytes(), tag.as_bytes()].concat());
        self.0.lock().insert(origin, (uuid, tag));
        origin
    }

    pub fn name(&self, origin: Origin) -> (Uuid, Option<String>) {
        let known = self.0.lock().get(&origin).cloned();
        known.map_or((Uuid::from_u128(origin), None), |(uuid, tag)| (uuid, Some(tag)))
    }

    pub fn parse_mysql(&self, text: &str) -> Option<Position> {
        let mut position = Position::default();
        for item in items(text) {
            let (uuid, parts) = item.split_once(':')?;
            let uuid = Uuid::parse_str(uuid.trim()).ok()?;
            let mut origin = self.origin(uuid, None);
            for part in parts.split(':').map(str::trim) {
                if part.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
                    origin = self.origin(uuid, Some(part));
                    continue;
                }
                let (first, last) = part.split_once('-').unwrap_or((part, part));
                let span = Span {
                    origin,
                    first: first.parse().ok()?,
                    last: last.parse().ok()?,
                };
                position.add(Some(span).filter(|span| 0 < span.first && span.first <= span.last)?);
            }
        }
        Some(position)
    }

    pub fn write_mysql(&self, position: &Position) -> String {
        let of_one_origin = |spans: &[Span]| {
            let (uuid, tag) = self.name(spans[0].origin);
            let ranges = spans.iter().map(|span| match span.first == span.last {
                true => span.first.to_string(),
                false => format!("{}-{}", span.first, span.last),
            });
            std::iter::once(uuid.to_string())
                .chain(tag)
                .chain(ranges)
                .collect::<Vec<_>>()
                .join(":")
        };
        position
            .spans()
            .chunk_by(|a, b| a.origin == b.origin)
            .map(of_one_origin)
            .collect::<Vec<_>>()
            .join(",")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UUID: &str = "3e11fa47-71ca-11e1-9e33-c80aa9429562";

    #[test]
    fn mariadb_resumes_from_the_newest_transaction_of_each_domain() {
        let position = parse_mariadb("0-1-90, 0-2-100,7-1-5").unwrap();

        assert_eq!(write_mariadb(&position), "0-2-100,7-1-5");
    }

    #[test]
    fn a_former_primarys_transactions_lie_behind_a_position_that_never_named_it() {
        let reaches = |goal| reaches_in_every_domain(&parse_mariadb("0-2-100").unwrap(), &parse_mariadb(goal).unwrap());

        assert_eq!(["0-1-50", "0-2-101", "0-1-50,7-1-1"].map(reaches), [true, false, false]);
    }

    #[test]
    fn a_mysql_set_keeps_its_gaps() {
        let (tags, text) = (Tags::default(), format!("{UUID}:1-5:7:9-12"));

        assert_eq!(tags.write_mysql(&tags.parse_mysql(&text).unwrap()), text);
    }

    #[test]
    fn tagged_transactions_are_numbered_apart() {
        let tags = Tags::default();
        let position = tags.parse_mysql(&format!("{UUID}:1-5:deploy:1-2\n")).unwrap();

        assert!(position.covers(&tags.parse_mysql(&format!("{UUID}:DEPLOY:2")).unwrap()));
        assert!(!position.covers(&tags.parse_mysql(&format!("{UUID}:deploy:3")).unwrap()));
        assert!(tags.write_mysql(&position).contains(&format!("{UUID}:deploy:1-2")));
    }

    #[test]
    fn text_that_is_no_position_is_refused() {
        assert_eq!(parse_mariadb("0-1"), None);
        assert_eq!(Tags::default().parse_mysql(&format!("{UUID}:5-1")), None);
        assert_eq!(Tags::default().parse_mysql("0-1-5"), None);
    }
}
