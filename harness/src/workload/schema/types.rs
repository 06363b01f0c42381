//! Maps a column's type in the catalog to the kind of value to generate.

use super::get_text;
use crate::engine::Row;
use crate::workload::value::{Charset, Kind, Size};

const TEXT_LENGTH: usize = 28;
const BINARY_LENGTH: usize = 16;
/// TINYTEXT is limited to 255 bytes, and a character takes up to four.
const TINYTEXT_MAX_LENGTH: usize = 63;

/// `None` for a type that cannot be generated.
pub fn parse_kind(row: &Row) -> Option<Kind> {
    let get_number = |column| get_text(row, column).parse::<u32>().ok();
    let data_type = get_text(row, "data_type");
    let column_type = get_text(row, "column_type");
    let is_signed = !column_type.contains("unsigned");
    let max_length = get_number("character_maximum_length").map_or(usize::MAX, |length| length as usize);
    let is_padded = matches!(data_type, "char" | "bpchar" | "binary") && max_length != usize::MAX;
    let build_size = |length: usize, max_length| Size {
        length: length.min(max_length),
        max_length,
        is_padded,
    };
    let build_text = |max_length| Kind::Text {
        size: build_size(TEXT_LENGTH, max_length),
        charset: parse_charset(get_text(row, "character_set_name")),
        is_unicode: false,
    };
    let precision = get_number("datetime_precision").unwrap_or(0);
    // Only MySQL's catalog has a `column_type` for types other than enums.
    let is_mysql = !column_type.is_empty();
    Some(match data_type {
        "tinyint" if column_type.starts_with("tinyint(1)") => Kind::Bool,
        "bit" if !is_mysql && max_length > 1 => return None,
        "bool" | "bit" => Kind::Bool,
        "tinyint" => build_integer(8, is_signed),
        "smallint" | "int2" => build_integer(16, is_signed),
        "mediumint" => build_integer(24, is_signed),
        "int" | "int4" => build_integer(32, is_signed),
        "bigint" | "int8" => build_integer(64, is_signed),
        // FLOAT(M,D) is rounded to D digits, which only whole numbers survive exactly.
        "float" | "double" if column_type.contains(',') => {
            let whole_digits = get_number("numeric_precision")?.checked_sub(get_number("numeric_scale")?)?;
            Kind::Decimal {
                whole_digits: whole_digits.clamp(1, 6),
                scale: 0,
                is_signed,
            }
        }
        "decimal" | "numeric" => {
            let scale = get_number("numeric_scale").unwrap_or(2);
            let whole_digits = get_number("numeric_precision").unwrap_or(20).checked_sub(scale)?;
            Kind::Decimal {
                whole_digits,
                scale,
                is_signed,
            }
        }
        "float" | "float4" => Kind::Float {
            max_exponent: 37,
            is_signed,
        },
        "double" | "float8" => Kind::Float {
            max_exponent: 307,
            is_signed,
        },
        // MariaDB's JSON is a LONGTEXT with a check, and JSON text suits any other LONGTEXT too.
        "json" | "jsonb" | "longtext" => Kind::Json,
        "tinytext" => build_text(TINYTEXT_MAX_LENGTH),
        "char" | "varchar" | "bpchar" | "text" | "mediumtext" | "citext" => build_text(max_length),
        "binary" => Kind::Binary {
            size: build_size(max_length, max_length),
        },
        "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "bytea" => Kind::Binary {
            size: build_size(BINARY_LENGTH, max_length),
        },
        "date" => Kind::Date,
        "datetime" => Kind::DateTime {
            precision,
            is_zoned: false,
        },
        "timestamp" => Kind::DateTime {
            precision,
            is_zoned: is_mysql,
        },
        "timestamptz" => Kind::DateTime {
            precision,
            is_zoned: true,
        },
        "time" => Kind::Time { is_duration: is_mysql },
        "year" => Kind::Year,
        "uuid" => Kind::Uuid,
        _ => Kind::Enum(parse_labels(column_type)?),
    })
}

fn build_integer(bit_count: u32, is_signed: bool) -> Kind {
    if is_signed {
        Kind::Int {
            min: i64::MIN >> (64 - bit_count),
            max: u64::MAX >> (65 - bit_count),
        }
    } else {
        Kind::Int {
            min: 0,
            max: u64::MAX >> (64 - bit_count),
        }
    }
}

fn parse_charset(name: &str) -> Charset {
    match name {
        "utf8mb4" | "utf16" | "utf16le" | "utf32" | "UTF8" => Charset::Unicode,
        "utf8" | "utf8mb3" | "ucs2" => Charset::BasicPlane,
        "gbk" | "gb2312" | "gb18030" | "big5" | "EUC_CN" => Charset::Chinese,
        "latin1" | "LATIN1" | "WIN1252" => Charset::Latin1,
        _ => Charset::Ascii,
    }
}

/// The labels in `enum('a','it''s')`.
fn parse_labels(column_type: &str) -> Option<Vec<String>> {
    let (_, after_first_quote) = column_type.split_once('\'')?;
    let (labels, _) = after_first_quote.rsplit_once('\'')?;
    Some(labels.split("','").map(|label| label.replace("''", "'")).collect())
}
