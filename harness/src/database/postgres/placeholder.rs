//! A constant of each type, for the defaults and generated columns of a profile.

use crate::introspect::{Column, TypeFamily};

pub fn format_constant(column: &Column) -> Option<String> {
    let text = match column.get_family() {
        // The catalog prints these two with no cast, as it does the real defaults.
        TypeFamily::Number | TypeFamily::Other("float4" | "float8") => return Some("0".to_owned()),
        TypeFamily::Other("bool") => return Some("false".to_owned()),
        TypeFamily::Text | TypeFamily::Binary => "",
        TypeFamily::Other(base_type) => match base_type {
            "tsvector" | "tsquery" | "xml" | "name" | "char" => "",
            "money" | "interval" | "bit" | "varbit" | "oid" => "0",
            "array" | "json" | "jsonb" => "{}",
            "enum" => "label_1",
            "date" | "timestamp" | "timestamptz" => "2020-01-01",
            "time" | "timetz" => "12:00:00",
            "uuid" => "00000000-0000-4000-8000-000000000000",
            "inet" | "cidr" => "192.0.2.1",
            "macaddr" | "macaddr8" => "02:00:00:00:00:01",
            "point" => "(0,0)",
            "line" | "lseg" | "box" | "path" | "polygon" => "((0,0),(1,1))",
            "circle" => "<(0,0),1>",
            "pg_lsn" => "0/0",
            _ if base_type.ends_with("multirange") => "{}",
            _ if base_type.ends_with("range") => "empty",
            _ => return None,
        },
    };
    Some(format!("'{text}'::{}", column.type_name))
}
