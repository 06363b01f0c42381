//! Values through the log and through reads, with the server's own text as the judge of both.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cdcbench::engine::Session;
use rand::RngExt;
use serde_json::Value;

use super::mirror::{Site, Values, read_all, read_keys};
use super::samples::{Kind, Rng, Sample, samples, seeded};

const ROWS: usize = 60;

async fn all_samples(site: &Site, session: &mut Session, rng: &mut Rng) -> Vec<Sample> {
    let charsets = session
        .query("SHOW CHARACTER SET WHERE Charset <> 'binary'")
        .await
        .unwrap();
    let mut charsets: Vec<_> = charsets.iter().map(|row| row.text(0).to_owned()).collect();
    charsets.sort();
    samples(site.is_mariadb(), &charsets, rng)
}

async fn create(session: &mut Session, table: &str, columns: &[Sample]) {
    let columns = columns
        .iter()
        .enumerate()
        .map(|(n, sample)| format!(", c{n} {} NULL", sample.definition));
    let sql = format!(
        "CREATE TABLE {table} (id INT PRIMARY KEY{})",
        columns.collect::<String>()
    );
    session.execute(&sql).await.unwrap();
}

async fn write(session: &mut Session, table: &str, columns: &[Sample], rng: &mut Rng) {
    let mut value = |sample: &Sample| {
        if rng.random_bool(0.1) {
            "NULL".to_owned()
        } else {
            sample.value(rng)
        }
    };
    let rows = (0..ROWS).map(|id| {
        format!(
            "({id},{})",
            columns.iter().map(&mut value).collect::<Vec<_>>().join(",")
        )
    });
    let insert = format!(
        "INSERT IGNORE INTO {table} VALUES {}",
        rows.collect::<Vec<_>>().join(",")
    );
    session.execute(&insert).await.unwrap();
    let edits = format!("UPDATE {table} SET id = id + 1000 WHERE id % 3 = 0; DELETE FROM {table} WHERE id = 7");
    session.execute(&edits).await.unwrap();
}

/// How to have the server print a column.
fn printed(sample: &Sample, column: &str) -> String {
    match sample.kind {
        Kind::Integer | Kind::Year | Kind::Bits(_) | Kind::Decimal => format!("{column} + 0"),
        Kind::Float | Kind::Double => format!("{column} * 1e0"),
        Kind::Bytes => format!("REPLACE(TO_BASE64({column}), '\n', '')"),
        Kind::Geometry => format!("CONCAT('[', ST_AsGeoJSON({column}), ',', ST_SRID({column}), ']')"),
        _ => column.to_owned(),
    }
}

fn agrees(kind: &Kind, ours: &str, printed: &str) -> bool {
    match kind {
        Kind::Float => ours.parse::<f32>().unwrap() == printed.parse::<f64>().unwrap() as f32,
        Kind::Double => ours.parse::<f64>().unwrap() == printed.parse::<f64>().unwrap(),
        Kind::Bits(bits @ 2..) => {
            STANDARD.encode(&printed.parse::<u64>().unwrap().to_le_bytes()[..bits.div_ceil(8)]) == ours
        }
        Kind::Geometry => {
            let parse =
                |text: &str| serde_json::from_str::<Value>(&text.replace(".0,", ",").replace(".0]", "]")).unwrap();
            let mut printed = parse(printed);
            printed[0]["srid"] = printed[1].take();
            printed[0] == parse(ours)
        }
        _ => ours == printed,
    }
}

async fn assert_as_printed(session: &mut Session, table: &str, columns: &[Sample], rows: &[Values]) {
    let list = columns
        .iter()
        .enumerate()
        .map(|(n, sample)| format!(", {}", printed(sample, &format!("c{n}"))));
    let expected = session
        .query(&format!("SELECT id{} FROM {table}", list.collect::<String>()))
        .await
        .unwrap();
    assert_eq!(rows.len(), expected.len());
    assert!(rows.len() > ROWS / 2, "the server refused most rows of {table}");
    for expected in expected {
        let row = rows.iter().find(|row| row[0] == expected.values[0]).unwrap();
        for ((sample, ours), printed) in columns.iter().zip(&row[1..]).zip(&expected.values[1..]) {
            let same = match (ours, printed) {
                (Some(ours), Some(printed)) => agrees(&sample.kind, ours, printed),
                _ => ours == printed,
            };
            assert!(
                same,
                "{}: ours is {ours:?}, the server's {printed:?}",
                sample.definition
            );
        }
    }
}

/// Half of the tables are known from the catalog, and half from their CREATE TABLE in the log.
async fn round_trip(site: &Site, session: &mut Session, database: &str, all: &[Sample], rng: &mut Rng) {
    let tables: Vec<_> = all.chunks(16).enumerate().collect();
    for (n, columns) in &tables {
        create(session, &format!("a{n}"), columns).await;
    }
    let mut mirror = site.mirror(database).await;
    for (n, columns) in &tables {
        create(session, &format!("b{n}"), columns).await;
    }
    mirror.catch_up().await;
    for (n, columns) in &tables {
        write(session, &format!("a{n}"), columns, rng).await;
        write(session, &format!("b{n}"), columns, rng).await;
    }
    mirror.assert_equal("random values").await;
    assert_eq!((mirror.repairs, mirror.adoptions), (0, 0));
    for (n, columns) in &tables {
        for table in [format!("a{n}"), format!("b{n}")] {
            assert_as_printed(session, &table, columns, &mirror.rows(&table)).await;
        }
    }
}

pub async fn every_type_agrees_with_the_servers_own_text(site: &Site) {
    let (mut session, mut rng) = (site.database("types").await, seeded());
    let all = all_samples(site, &mut session, &mut rng).await;
    round_trip(site, &mut session, "types", &all, &mut rng).await;
}

pub async fn compressed_and_older_formats_decode(site: &Site) {
    let (mut session, mut rng) = (site.database("formats").await, seeded());
    let settings = match site.is_mariadb() {
        true => "SET GLOBAL log_bin_compress = ON, GLOBAL mysql56_temporal_format = OFF, GLOBAL binlog_checksum = NONE",
        false => "/*!80020 SET binlog_transaction_compression = ON, GLOBAL binlog_row_metadata = FULL */",
    };
    session.execute(settings).await.unwrap();
    let mut all = samples(site.is_mariadb(), &[], &mut rng);
    all.retain(|sample| matches!(sample.kind, Kind::Time | Kind::DateTime | Kind::Timestamp | Kind::Text));
    round_trip(site, &mut session, "formats", &all, &mut rng).await;
}

pub async fn every_key_type_pages_and_looks_up_exactly(site: &Site) {
    let (mut session, mut rng) = (site.database("keys").await, seeded());
    let mut all = samples(site.is_mariadb(), &["latin1".to_owned(), "utf16".to_owned()], &mut rng);
    all.retain(Sample::can_be_key);
    let tables: Vec<_> = all
        .iter()
        .flat_map(|sample| [(sample, "k"), (sample, "k, n")])
        .enumerate()
        .collect();
    for (n, (sample, key)) in &tables {
        let values: Vec<_> = (0..9).map(|_| sample.value(&mut rng)).collect();
        let rows: Vec<_> = values
            .iter()
            .map(|value| format!("({value}, 1), ({value}, 2)"))
            .collect();
        let create = format!(
            "CREATE TABLE t{n} (k {} NOT NULL, n INT, PRIMARY KEY ({key}))",
            sample.definition
        );
        session
            .execute(&format!("{create}; INSERT IGNORE INTO t{n} VALUES {}", rows.join(",")))
            .await
            .unwrap();
    }
    let mirror = site.mirror("keys").await;
    for (n, (sample, key)) in &tables {
        let (schema, whole) = (mirror.schema(&format!("t{n}")), mirror.rows(&format!("t{n}")));
        let mut paged = read_all(&mirror.source, &schema, 3).await;
        let mut looked_up = read_keys(&mirror.source, &schema, &whole, &mirror.checkpoint.position).await;
        paged.sort();
        looked_up.sort();
        assert!(!whole.is_empty(), "{}", sample.definition);
        assert_eq!(paged, whole, "pages by ({key}) of {}", sample.definition);
        assert_eq!(looked_up, whole, "keys ({key}) of {}", sample.definition);
    }
}
