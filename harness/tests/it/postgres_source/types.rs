//! Seeded values of every type, through a read and through the stream.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use cdcbench::engine::Engine;
use cdcbench_replicator::model::Rows;
use cdcbench_replicator::source::{Image, Limit, Selection};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::rig::{Follower, Heard, NO_LIMIT, Rig, Version, WHOLE, cells};

const VALUES_OF_EACH: usize = 40;

/// What to insert, and the cell that must come out. `None` is the server's own text for the value.
type Sample = (String, Option<String>);

fn exact(values: impl Strategy<Value = impl ToString> + 'static) -> BoxedStrategy<Sample> {
    values
        .prop_map(|value| (value.to_string(), Some(value.to_string())))
        .boxed()
}

fn printed(pattern: &'static str) -> BoxedStrategy<Sample> {
    pattern.prop_map(|text| (text, None)).boxed()
}

fn mapped<T: std::fmt::Debug + 'static>(
    values: impl Strategy<Value = T> + 'static,
    both: fn(T) -> (String, String),
) -> BoxedStrategy<Sample> {
    values
        .prop_map(both)
        .prop_map(|(input, cell)| (input, Some(cell)))
        .boxed()
}

fn cents(cents: i64) -> String {
    format!(
        "{}{}.{:02}",
        if cents < 0 { "-" } else { "" },
        cents.unsigned_abs() / 100,
        cents.unsigned_abs() % 100
    )
}

const TEXT: &str = "[^\0]{0,40}|[\\\\N\t\r\n\"', ]{0,6}|[a-z]{3000}";
const DATE: &str = "[0-9]{3}[1-9]-(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])";
const TIMESTAMP: &str = "[0-9]{3}[1-9]-0[2-9]-1[0-9] [01][0-9]:[0-5][0-9]:[0-5][0-9](\\.[0-9]{0,5}[1-9])?";

/// Types that can also be a key.
fn ordered_types() -> Vec<(&'static str, BoxedStrategy<Sample>)> {
    let bytes = prop::collection::vec(any::<u8>(), 0..900);
    vec![
        (
            "bool",
            mapped(any::<bool>(), |flag| (flag.to_string(), u8::from(flag).to_string())),
        ),
        ("smallint", exact(any::<i16>())),
        ("int", exact(any::<i32>())),
        ("bigint", exact(any::<i64>())),
        ("oid", exact(any::<u32>())),
        ("numeric(38, 10)", exact("-?[1-9][0-9]{0,27}\\.[0-9]{10}")),
        ("numeric", exact("-?[1-9][0-9]{0,90}(\\.[0-9]{1,60})?|NaN|Infinity")),
        ("numeric(3, -2)", exact("-?[1-9][0-9]{0,2}00")),
        ("price", exact("[1-9][0-9]{0,5}\\.[0-9]{2}")),
        ("money", mapped(any::<i64>(), |amount| (cents(amount), cents(amount)))),
        ("date", exact(DATE)),
        ("timestamp", exact(TIMESTAMP)),
        ("timestamptz", mapped(TIMESTAMP, |wall| (format!("{wall}+00"), wall))),
        (
            "time",
            exact("[01][0-9]:[0-5][0-9]:[0-5][0-9](\\.[0-9]{0,5}[1-9])?|24:00:00"),
        ),
        ("timetz", exact("[01][0-9]:[0-5][0-9]:00[-+]0[1-9](:30)?")),
        (
            "interval",
            printed("-?[0-9]{1,4} months -?[0-9]{1,4} days -?[0-9]{1,6}\\.[0-9]{1,6} seconds"),
        ),
        ("varchar(9)", exact("[^\0]{0,9}")),
        (
            "char(6)",
            mapped("[a-cé😀 ]{0,6}", |text| (text.clone(), format!("{text:6}"))),
        ),
        ("name", exact("[a-zA-Z _]{0,63}")),
        ("\"char\"", exact("[a-z]")),
        ("ext.citext", exact("[a-cA-C]{1,3}")),
        ("ext.ltree", exact("[a-c]{1,3}(\\.[a-c]{1,3}){0,3}")),
        ("mood", exact("sad|so so|glad")),
        (
            "bytea",
            mapped(bytes, |b| {
                (
                    b.iter().fold("\\x".into(), |hex, byte| format!("{hex}{byte:02x}")),
                    BASE64_STANDARD.encode(b),
                )
            }),
        ),
        ("bit", exact("[01]")),
        ("varbit", exact("[01]{0,70}")),
        ("uuid", exact("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")),
        (
            "inet",
            printed("10\\.[1-9]\\.[1-9][0-9]\\.1(/2[0-9])?|2001:db8::[0-9a-f]{1,4}"),
        ),
        ("cidr", exact("10\\.[1-9][0-9]\\.0\\.0/16")),
        ("macaddr", exact("[0-9a-f]{2}(:[0-9a-f]{2}){5}")),
        ("macaddr8", exact("[0-9a-f]{2}(:[0-9a-f]{2}){7}")),
        ("pg_lsn", exact("[1-9A-F]{1,8}/[1-9A-F]{1,8}")),
        ("int[]", exact("\\{(([1-9][0-9]{0,5}|NULL)(,[1-9]){0,4})?\\}")),
        ("pair", printed("\\([1-9]?,(\"[a-c, ]{0,5}\")?\\)")),
        ("int4range", printed("[\\[(][1-4]?,[6-9]?[\\])]|empty")),
        ("int4multirange", printed("\\{(\\[[1-3],[4-5]\\),\\[[5-7],9\\))?\\}")),
    ]
}

fn other_types() -> Vec<(&'static str, BoxedStrategy<Sample>)> {
    let hstore = |(key, value): (String, Option<String>)| {
        let quote = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        let input = format!("{}=>{}", quote(&key), value.as_deref().map_or("NULL".into(), quote));
        (input, serde_json::json!({ key: value }).to_string())
    };
    let word = "[a-c\"\\\\=>, é\x01]{0,6}";
    vec![
        ("text", exact(TEXT)),
        ("varchar", exact(TEXT)),
        (
            "real",
            prop::num::f32::ANY
                .prop_map(|float| (format!("{float:e}"), None))
                .boxed(),
        ),
        (
            "double precision",
            prop::num::f64::ANY
                .prop_map(|float| (format!("{float:e}"), None))
                .boxed(),
        ),
        (
            "bit(12)",
            mapped(0..4096u16, |bits| {
                (format!("{bits:012b}"), BASE64_STANDARD.encode(bits.to_le_bytes()))
            }),
        ),
        ("ext.hstore", mapped((word, prop::option::of(word)), hstore)),
        (
            "json",
            exact("\\{ ?\"[a-z]{0,3}\": ?\\[[1-9]\\.[0-9]{1,30}, null\\]\\}|true|\"\\\\n\""),
        ),
        (
            "jsonb",
            printed("\\{\"[a-z]{0,3}\":\\[[1-9]\\.[0-9]{1,30},null\\],\"a\":\"é\"\\}|null"),
        ),
        ("jsonpath", printed("\\$\\.[a-z]{1,3}\\[[0-9]\\]")),
        ("xml", exact("<a b=\"[a-z]{0,3}\">[a-z é]{0,9}</a>")),
        (
            "text[][]",
            printed("\\{\\{\"[a-c, {]{0,3}\",NULL\\},\\{\"NULL\",\"\\\\\\\\\"\\}\\}"),
        ),
        ("bytea[]", printed("\\{\"[a-z]{0,4}\"\\}")),
        ("tstzrange", printed("\\[\"20[0-9]{2}-03-01 12:00[-+]0[1-9]\",\\)")),
        ("tsvector", printed("[a-z]{1,5}:[1-9][AB]? [a-z]{1,5}")),
        ("tsquery", printed("[a-z]{1,5} [&|] !?[a-z]{1,5}")),
        ("point", printed("\\(-?[0-9]{1,9}\\.[0-9]{1,12},[0-9]e-[0-9]{2}\\)")),
        ("line", printed("\\{[1-9],[0-9],[0-9]\\.[0-9]{9}\\}")),
        ("lseg", printed("\\([0-9],[0-9]\\),\\([0-9],[0-9]\\.[0-9]{9}\\)")),
        ("box", printed("\\([0-9],[0-9]\\),\\([0-9],[0-9]\\.[0-9]{9}\\)")),
        ("path", printed("\\([0-9],[0-9]\\)(,\\([0-9],[0-9]\\)){1,4}")),
        ("polygon", printed("\\([0-9],[0-9]\\)(,\\([0-9],[0-9]\\)){2,4}")),
        ("circle", printed("<\\([0-9],[0-9]\\),[0-9]\\.[0-9]{9}>")),
    ]
}

/// The pipeline's account gets settings that would change how values print, if the source did not set its own.
async fn prepared(version: Version) -> Rig {
    let mut rig = Rig::start(version).await;
    rig.run(
        "CREATE SCHEMA ext; CREATE EXTENSION hstore SCHEMA ext; CREATE EXTENSION citext SCHEMA ext; \
         CREATE EXTENSION ltree SCHEMA ext; CREATE TYPE mood AS ENUM ('sad', 'so so', 'glad'); \
         CREATE TYPE pair AS (n int, s text); CREATE DOMAIN price AS numeric(8, 2) CHECK (VALUE > 0); \
         ALTER ROLE app SET DateStyle = 'SQL, DMY'; ALTER ROLE app SET TimeZone = 'Asia/Kathmandu'; \
         ALTER ROLE app SET IntervalStyle = sql_standard; ALTER ROLE app SET extra_float_digits = -9; \
         ALTER ROLE app SET bytea_output = escape; ALTER ROLE app SET standard_conforming_strings = off",
    )
    .await;
    rig
}

/// Inserts samples into a table `(id, v)`, leaving out repeats of a key, and returns the rows that it must give.
async fn fill(
    rig: &mut Rig,
    table: &str,
    samples: &BoxedStrategy<Sample>,
    runner: &mut TestRunner,
) -> Vec<Vec<String>> {
    let samples: Vec<Sample> = (0..VALUES_OF_EACH)
        .map(|_| samples.new_tree(runner).unwrap().current())
        .collect();
    let values = samples
        .iter()
        .enumerate()
        .map(|(id, (input, _))| format!("({id}, {})", Engine::Postgres.literal(input)));
    let values = values.collect::<Vec<_>>().join(", ");
    let insert = format!("INSERT INTO {table} VALUES {values} ON CONFLICT DO NOTHING RETURNING id, v");
    let inserted = rig
        .sql
        .query(&insert)
        .await
        .unwrap_or_else(|error| panic!("{insert}: {error}"));
    let expected = |row: &cdcbench::engine::Row| {
        let (_, cell) = &samples[row.text(0).parse::<usize>().unwrap()];
        vec![
            row.text(0).to_owned(),
            cell.as_deref().unwrap_or(row.text(1)).to_owned(),
        ]
    };
    inserted.iter().map(expected).collect()
}

fn by_id(mut rows: Vec<Vec<String>>) -> Vec<Vec<String>> {
    rows.sort_by_key(|row| row[0].parse::<usize>().unwrap());
    rows
}

async fn read_in_chunks(follower: &Follower, table: &str) -> Vec<Vec<String>> {
    let (mut rows, mut after) = (Vec::new(), None);
    loop {
        let chunk = follower
            .read(
                table,
                &Selection::Range { after, through: None },
                Limit { rows: 7, bytes: 4000 },
            )
            .await;
        rows.extend(chunk.rows.iter().map(cells));
        match chunk.more {
            Some(bound) => after = Some(bound),
            None => return by_id(rows),
        }
    }
}

async fn read_by_keys(follower: &Follower, table: &str) -> Vec<Vec<String>> {
    let (mut keys, key) = (Rows::default(), follower.schema(table).key[0]);
    for row in follower.read(table, &WHOLE, NO_LIMIT).await.rows.iter() {
        keys.push_cells(row.cells().nth(key));
    }
    keys.push().value(b"(no' such \\ key, \xc3\xa9)!");
    by_id(
        follower
            .read(table, &Selection::Keys(keys), NO_LIMIT)
            .await
            .rows
            .iter()
            .map(cells)
            .collect(),
    )
}

async fn every_type_arrives_alike_by_stream_range_and_key(version: Version) {
    let mut rig = prepared(version).await;
    let ordered = ordered_types().into_iter().map(|(name, samples)| (name, samples, "v"));
    let types: Vec<_> = ordered
        .chain(other_types().into_iter().map(|(name, samples)| (name, samples, "id")))
        .collect();
    for (index, (name, _, key)) in types.iter().enumerate() {
        rig.run(&format!(
            "CREATE TABLE t{index} (id int, v {name}, PRIMARY KEY ({key}))"
        ))
        .await;
    }
    let (mut follower, mut runner) = (rig.follow(None).await, TestRunner::deterministic());

    for (index, (name, samples, _)) in types.iter().enumerate() {
        let table = format!("t{index}");
        let expected = fill(&mut rig, &table, samples, &mut runner).await;

        let inserts: Vec<Heard> = expected
            .iter()
            .map(|row| Heard::Row(table.clone(), Image::Insert, row.clone()))
            .collect();
        assert_eq!(follower.catch_up().await, inserts, "{name} in the stream");
        assert_eq!(read_in_chunks(&follower, &table).await, expected, "{name} in chunks");
        assert_eq!(read_by_keys(&follower, &table).await, expected, "{name} by key");
    }
}

#[tokio::test]
async fn every_type_arrives_alike_on_the_installed_version() {
    every_type_arrives_alike_by_stream_range_and_key(Version::Installed).await;
}

#[tokio::test]
async fn every_type_arrives_alike_on_the_newest_version() {
    every_type_arrives_alike_by_stream_range_and_key(Version::Newest).await;
}
