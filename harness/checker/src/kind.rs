//! Column types, reduced to what matters for comparing their values.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Boolean,
    Integer,
    Decimal {
        scale: Option<u8>,
    },
    /// `scale` is the d of MySQL's FLOAT(m,d).
    Float {
        scale: Option<u8>,
    },
    Double,
    Text,
    /// CHAR(n).
    Padded,
    /// PostgreSQL's `regclass` and the like, whose text has a schema or not depending on `search_path`.
    ObjectName,
    /// `packed` values arrive as their bytes, and others as text.
    Bytes {
        packed: bool,
    },
    /// `width` is `None` when it varies by row.
    Bits {
        width: Option<u32>,
        packed: bool,
    },
    Date,
    DateTime {
        digits: u8,
    },
    Instant {
        digits: u8,
    },
    Time {
        digits: u8,
    },
    Interval,
    Json,
    Hstore,
    Array {
        numeric: bool,
    },
    Geometry {
        packed: bool,
    },
    /// A type whose values a SELECT does not return.
    Unreadable,
}

/// `decimal(9, 2) unsigned` as `decimal` and `[9, 2]`.
fn name_and_arguments(declared: &str) -> (String, Vec<u32>) {
    let name = declared
        .split(['(', ' ', '<'])
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    let inside = declared
        .split_once('(')
        .and_then(|(_, rest)| rest.split_once(')'))
        .map_or("", |(inside, _)| inside);
    (
        name,
        inside
            .split(',')
            .map_while(|number| number.trim().parse().ok())
            .collect(),
    )
}

fn small(argument: Option<&u32>) -> Option<u8> {
    argument.and_then(|&number| number.try_into().ok())
}

impl Kind {
    pub(crate) fn of_mysql(declared: &str) -> Self {
        let (name, arguments) = name_and_arguments(declared);
        let digits = small(arguments.first()).unwrap_or(0);
        match name.as_str() {
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "year" => Self::Integer,
            "decimal" => Self::Decimal {
                scale: small(arguments.get(1)).or(Some(0)),
            },
            "float" => Self::Float {
                scale: small(arguments.get(1)),
            },
            "double" => Self::Double,
            "char" => Self::Padded,
            "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "vector" => {
                Self::Bytes { packed: true }
            }
            "bit" => Self::Bits {
                width: arguments.first().copied().or(Some(1)),
                packed: true,
            },
            "date" => Self::Date,
            "datetime" => Self::DateTime { digits },
            "timestamp" => Self::Instant { digits },
            "time" => Self::Time { digits },
            "json" => Self::Json,
            "geometry" | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring" | "multipolygon"
            | "geometrycollection" | "geomcollection" => Self::Geometry { packed: true },
            _ => Self::Text,
        }
    }

    pub(crate) fn of_doris(declared: &str) -> Self {
        let (name, arguments) = name_and_arguments(declared);
        let digits = small(arguments.first()).unwrap_or(0);
        match name.as_str() {
            "boolean" => Self::Boolean,
            "tinyint" if arguments == [1] => Self::Boolean,
            "largeint" => Self::Integer,
            "decimalv2" | "decimalv3" => Self::Decimal {
                scale: small(arguments.get(1)),
            },
            "datev2" => Self::Date,
            "datetimev2" => Self::DateTime { digits },
            "timestamptz" => Self::Instant { digits },
            "jsonb" | "variant" => Self::Json,
            // A BE has no name for QUANTILE_STATE and AGG_STATE.
            "bitmap" | "hll" | "quantile_state" | "agg_state" | "unknown" => Self::Unreadable,
            _ => Self::of_mysql(declared),
        }
    }

    /// `name` is from `pg_type`, with `[]` after an array's element. `modifier` is -1 when none was declared.
    pub(crate) fn of_postgres(name: &str, modifier: i32) -> Self {
        if let Some(element) = name.strip_suffix("[]") {
            return Self::Array {
                numeric: Self::of_postgres(element, -1).is_numeric(),
            };
        }
        let digits = u8::try_from(modifier).unwrap_or(6);
        match name {
            "bool" => Self::Boolean,
            "int2" | "int4" | "int8" | "oid" => Self::Integer,
            "numeric" => Self::Decimal {
                scale: (modifier >= 4)
                    .then(|| ((modifier - 4) & 0x7ff).try_into().ok())
                    .flatten(),
            },
            "money" => Self::Decimal { scale: None },
            "float4" => Self::Float { scale: None },
            "float8" => Self::Double,
            "bpchar" => Self::Padded,
            "bytea" => Self::Bytes { packed: false },
            "bit" => Self::Bits {
                width: modifier.try_into().ok(),
                packed: false,
            },
            "varbit" => Self::Bits {
                width: None,
                packed: false,
            },
            "date" => Self::Date,
            "timestamp" => Self::DateTime { digits },
            "timestamptz" => Self::Instant { digits },
            "time" => Self::Time { digits },
            "interval" => Self::Interval,
            "json" | "jsonb" => Self::Json,
            "hstore" => Self::Hstore,
            "regclass" | "regtype" | "regproc" | "regprocedure" | "regoper" | "regoperator" | "regconfig"
            | "regdictionary" | "regcollation" => Self::ObjectName,
            "point" | "geometry" | "geography" => Self::Geometry { packed: false },
            _ => Self::Text,
        }
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Padded)
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::Float { .. } | Self::Double)
    }

    pub(crate) fn is_numeric(self) -> bool {
        self.is_float() || matches!(self, Self::Boolean | Self::Integer | Self::Decimal { .. })
    }

    /// Digits of a second that the type keeps.
    pub(crate) fn second_digits(self) -> Option<u8> {
        match self {
            Self::DateTime { digits } | Self::Instant { digits } | Self::Time { digits } => Some(digits),
            _ => None,
        }
    }

    /// A kind that holds the values of both, as when shards disagree.
    pub(crate) fn widen(self, other: Self) -> Self {
        let digits = self.second_digits().max(other.second_digits()).unwrap_or(0);
        match (self, other) {
            _ if self == other => self,
            (Self::Decimal { scale: a }, Self::Decimal { scale: b }) => Self::Decimal {
                scale: a.zip(b).map(|(a, b)| a.max(b)),
            },
            (a, b) if a.is_numeric() && b.is_numeric() && (a.is_float() || b.is_float()) => Self::Double,
            (decimal @ Self::Decimal { .. }, other) | (other, decimal @ Self::Decimal { .. }) if other.is_numeric() => {
                decimal
            }
            (a, b) if a.is_numeric() && b.is_numeric() => Self::Integer,
            (Self::Date | Self::DateTime { .. }, Self::Date | Self::DateTime { .. }) => Self::DateTime { digits },
            (
                Self::Date | Self::DateTime { .. } | Self::Instant { .. },
                Self::Date | Self::DateTime { .. } | Self::Instant { .. },
            ) => Self::Instant { digits },
            (Self::Time { .. }, Self::Time { .. }) => Self::Time { digits },
            _ => Self::Text,
        }
    }
}
