//! Every column type, with seeded values that lean towards its edges.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub type Rng = ChaCha8Rng;

/// `CDCBENCH_TEST_SEED` picks other cases.
pub fn seeded() -> Rng {
    Rng::seed_from_u64(std::env::var("CDCBENCH_TEST_SEED").map_or(1, |seed| seed.parse().unwrap()))
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Integer,
    Decimal,
    Float,
    Double,
    Bits(usize),
    Year,
    DateTime,
    Timestamp,
    Time,
    Text,
    /// Any bytes that the server takes as text in this character set.
    Encoded(String),
    Bytes,
    Labels,
    Json,
    Geometry,
    Uuid,
    Inet4,
    Inet6,
}

#[derive(Clone, Debug)]
pub struct Sample {
    pub definition: String,
    pub kind: Kind,
}

pub fn samples(is_mariadb: bool, charsets: &[String], rng: &mut Rng) -> Vec<Sample> {
    let mut all = Vec::new();
    let mut add = |kind: Kind, definitions: &str| {
        all.extend(definitions.split('|').map(|text| Sample {
            definition: text.to_owned(),
            kind: kind.clone(),
        }));
    };
    for size in ["TINY", "SMALL", "MEDIUM", "", "BIG"] {
        add(Kind::Integer, &format!("{size}INT|{size}INT UNSIGNED"));
    }
    add(Kind::Integer, "BOOL|INT(8) ZEROFILL");
    add(
        Kind::Decimal,
        "DECIMAL|DECIMAL(65,30)|DECIMAL(65,0)|DECIMAL(9,9)|DECIMAL(18,9)|DECIMAL(8,2) ZEROFILL",
    );
    for _ in 0..10 {
        let precision = rng.random_range(1..=65);
        add(
            Kind::Decimal,
            &format!("DECIMAL({precision},{})", rng.random_range(0..=precision.min(30))),
        );
    }
    add(Kind::Float, "FLOAT|FLOAT(7,2)");
    add(Kind::Double, "DOUBLE|FLOAT(30)|DOUBLE(12,3)");
    [1, 7, 8, 9, 33, 64]
        .into_iter()
        .for_each(|bits| add(Kind::Bits(bits), &format!("BIT({bits})")));
    add(Kind::Year, "YEAR");
    add(Kind::DateTime, "DATE");
    for digits in 0..=6 {
        add(Kind::DateTime, &format!("DATETIME({digits})"));
        add(Kind::Timestamp, &format!("TIMESTAMP({digits})"));
        add(Kind::Time, &format!("TIME({digits})"));
    }
    add(
        Kind::Text,
        "CHAR(5)|CHAR(255)|VARCHAR(20)|VARCHAR(300)|TINYTEXT|TEXT|MEDIUMTEXT|LONGTEXT|NCHAR(9)",
    );
    add(
        Kind::Text,
        "VARCHAR(20) COLLATE utf8mb4_bin|CHAR(70) CHARSET utf32|CHAR(9) CHARSET utf16le",
    );
    for charset in charsets {
        add(Kind::Text, &format!("CHAR(12) CHARSET {charset}"));
        if !charset.starts_with('u') || charset == "ujis" {
            add(
                Kind::Encoded(charset.clone()),
                &format!("VARCHAR(12) CHARSET {charset}"),
            );
        }
    }
    add(
        Kind::Bytes,
        "BINARY(1)|BINARY(6)|BINARY(255)|VARBINARY(9)|VARBINARY(400)|TINYBLOB|BLOB|MEDIUMBLOB|LONGBLOB",
    );
    let labels = |count: usize| {
        (0..count)
            .rev()
            .map(|n| format!("'l{n}'"))
            .collect::<Vec<_>>()
            .join(",")
    };
    add(
        Kind::Labels,
        &format!("ENUM({})|SET({})|SET({})", labels(300), labels(64), labels(20)),
    );
    add(
        Kind::Labels,
        "ENUM('z','it''s','a\\\\b','é','😀')|SET('y','中','😀')|ENUM('é','b') CHARSET latin1",
    );
    add(Kind::Json, "JSON");
    add(Kind::Geometry, "GEOMETRY");
    if is_mariadb {
        add(Kind::Uuid, "UUID");
        add(Kind::Inet4, "INET4");
        add(Kind::Inet6, "INET6");
        add(
            Kind::Text,
            "VARCHAR(255) COMPRESSED CHARSET latin1|VARCHAR(400) COMPRESSED|TEXT COMPRESSED",
        );
        add(Kind::Bytes, "BLOB COMPRESSED");
    }
    all
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices.choose(rng).unwrap()
}

fn digits(rng: &mut Rng, most: usize) -> String {
    let alphabet = pick(rng, &["0123456789", "0123456789", "9", "0001"]).as_bytes();
    (0..rng.random_range(1..=most))
        .map(|_| char::from(*alphabet.choose(rng).unwrap()))
        .collect()
}

fn bytes(rng: &mut Rng, count: usize) -> String {
    let zeros = rng.random_range(0.0..0.9);
    (0..count)
        .map(|_| format!("{:02x}", if rng.random_bool(zeros) { 0 } else { rng.random::<u8>() }))
        .collect()
}

fn length(rng: &mut Rng) -> usize {
    let most = *[3, 8, 8, 400].choose(rng).unwrap();
    rng.random_range(0..most)
}

fn text(rng: &mut Rng) -> String {
    let alphabet: Vec<_> = "aAbZ ~\\'\"\t\n\r\0\u{1}\u{7f}/é€жλש中あ한😀".chars().collect();
    let text: String = (0..length(rng)).map(|_| alphabet.choose(rng).unwrap()).collect();
    format!(
        "_utf8mb4 X'{}'",
        text.bytes().map(|byte| format!("{byte:02x}")).collect::<String>()
    )
}

fn double(rng: &mut Rng) -> String {
    let exponent = *[3, 18, 18, 37, 280].choose(rng).unwrap();
    format!(
        "{}{}e{}",
        pick(rng, &["", "-"]),
        digits(rng, 17),
        rng.random_range(-2 * exponent..exponent).max(-320)
    )
}

fn clock(rng: &mut Rng, hours: u32) -> String {
    let mut part = |below: u32| {
        if rng.random_bool(0.3) {
            0
        } else {
            rng.random_range(0..below)
        }
    };
    format!("{:02}:{:02}:{:02}.{}", part(hours), part(60), part(60), digits(rng, 6))
}

fn json(rng: &mut Rng, depth: usize) -> String {
    let mut items =
        |item: &dyn Fn(&mut Rng) -> String| (0..rng.random_range(0..5)).map(|_| item(rng)).collect::<Vec<_>>();
    match depth {
        0 => format!("JSON_ARRAY({})", items(&|rng| json(rng, 1)).join(",")),
        1 | 3 => json_scalar(rng, depth),
        _ => format!(
            "JSON_OBJECT({})",
            items(&|rng| format!("{},{}", text(rng), json(rng, 3))).join(",")
        ),
    }
}

fn json_scalar(rng: &mut Rng, depth: usize) -> String {
    match rng.random_range(0..12) {
        0 | 1 if depth == 1 => json(rng, 2),
        2 => pick(
            rng,
            &["NULL", "TRUE", "FALSE", "REPEAT('x', 70000)", "18446744073709551615"],
        )
        .to_owned(),
        3 => format!(
            "JSON_EXTRACT('[{}1{}]', '$[0]')",
            pick(rng, &["", "-"]),
            digits(rng, 19)
        ),
        4 => format!("{}{}.{}", pick(rng, &["", "-"]), digits(rng, 20), digits(rng, 12)),
        5 => format!("CAST('{}{}' AS TIME(6))", pick(rng, &["", "-"]), clock(rng, 838)),
        6 => format!(
            "CAST('2024-02-29 {}' AS {})",
            clock(rng, 24),
            pick(rng, &["DATE", "DATETIME(6)"])
        ),
        7 => format!("CAST(REPEAT('ab', {}) AS BINARY)", length(rng)),
        8 => text(rng),
        _ => double(rng),
    }
}

fn geometry(rng: &mut Rng) -> String {
    let shapes = [
        "POINT(@)",
        "LINESTRING(@,@,@)",
        "POLYGON((0 0,@,@,0 0),(1 1,@,@,1 1))",
        "MULTIPOINT(@,@)",
        "MULTILINESTRING((@,@),(@,@))",
        "MULTIPOLYGON(((0 0,@,@,0 0)),((1 1,@,@,1 1)))",
        "GEOMETRYCOLLECTION(POINT(@),LINESTRING(@,@))",
    ];
    let shape = pick(rng, &shapes);
    let mut point = || {
        format!(
            "{} {}",
            rng.random_range(-999..999),
            f64::from(rng.random_range(-999..999)) / 8.0
        )
    };
    let text: String = shape
        .chars()
        .map(|c| if c == '@' { point() } else { c.to_string() })
        .collect();
    format!("ST_GeomFromText('{text}', {})", pick(rng, &["0", "3857"]))
}

impl Sample {
    /// An SQL expression. With an empty `sql_mode` the server clamps or cuts what does not fit.
    pub fn value(&self, rng: &mut Rng) -> String {
        let sign = pick(rng, &["", "-"]);
        match &self.kind {
            Kind::Integer => format!("{sign}{}", rng.random::<u64>() >> rng.random_range(0..64)),
            Kind::Decimal => {
                let most = *[1, 8, 35, 65].choose(rng).unwrap();
                format!("'{sign}{}.{}'", digits(rng, most), digits(rng, 30))
            }
            Kind::Float | Kind::Double => double(rng),
            Kind::Bits(bits) => (rng.random::<u64>() >> (64 - bits)).to_string(),
            Kind::Year => if rng.random_bool(0.2) {
                0
            } else {
                rng.random_range(1901..=2155)
            }
            .to_string(),
            Kind::DateTime | Kind::Timestamp if rng.random_bool(0.1) => "0".to_owned(),
            Kind::DateTime => {
                let (year, month, day) = (
                    rng.random_range(0..=9999),
                    rng.random_range(0..=12),
                    rng.random_range(0..=31),
                );
                format!("'{year:04}-{month:02}-{day:02} {}'", clock(rng, 24))
            }
            Kind::Timestamp => format!(
                "FROM_UNIXTIME({}.{})",
                rng.random_range(1..i32::MAX - 1),
                digits(rng, 6)
            ),
            Kind::Time => format!("'{sign}{}'", clock(rng, 839)),
            Kind::Text => text(rng),
            Kind::Encoded(charset) => {
                let pairs: String = (0..3)
                    .map(|_| format!("{:04x}", rng.random::<u16>() | 0x8040))
                    .collect();
                format!("IFNULL(CONVERT(X'{pairs}' USING {charset}), '')")
            }
            Kind::Bytes => {
                let count = length(rng);
                format!("X'{}'", bytes(rng, count))
            }
            Kind::Labels => (rng.random::<u64>() >> *[0, 44, 56, 61].choose(rng).unwrap()).to_string(),
            Kind::Json => json(rng, 0),
            Kind::Geometry => geometry(rng),
            Kind::Uuid => {
                format!(
                    "'{}{}{}8{}0'",
                    bytes(rng, 6),
                    pick(rng, &["11", "41", "71"]),
                    bytes(rng, 1),
                    bytes(rng, 7)
                )
            }
            Kind::Inet4 => format!("X'{}'", bytes(rng, 4)),
            Kind::Inet6 if rng.random_bool(0.2) => {
                format!("X'{:0>32}'", pick(rng, &["", "ffff"]).to_owned() + &bytes(rng, 4))
            }
            Kind::Inet6 => format!("X'{}'", bytes(rng, 16)),
        }
    }

    pub fn can_be_key(&self) -> bool {
        let is_long = ["TEXT", "BLOB", "COMPRESSED", "😀"]
            .iter()
            .any(|word| self.definition.contains(word));
        !is_long && !matches!(self.kind, Kind::Json | Kind::Geometry)
    }
}
