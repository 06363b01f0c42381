//! A constant of each type, for the defaults and generated columns of a profile.

use crate::introspect::{Column, TypeFamily};

pub fn format_constant(column: &Column) -> Option<String> {
    let constant = match column.get_family() {
        TypeFamily::Number | TypeFamily::Other("float" | "double" | "bit") => "0",
        TypeFamily::Text | TypeFamily::Binary | TypeFamily::Other("set") => "''",
        TypeFamily::Other("enum") => "1",
        TypeFamily::Other("year") => "2020",
        TypeFamily::Other("date") => "'2020-01-01'",
        TypeFamily::Other("datetime" | "timestamp") => "'2020-01-01 12:00:00'",
        TypeFamily::Other("time") => "'12:00:00'",
        TypeFamily::Other("json") => "'{}'",
        TypeFamily::Other("uuid") => "'00000000-0000-4000-8000-000000000000'",
        TypeFamily::Other("inet4") => "'192.0.2.1'",
        TypeFamily::Other("inet6") => "'2001:db8::1'",
        TypeFamily::Other(base_type) => return Some(format!("ST_GeomFromText('{}')", find_geometry(base_type)?)),
    };
    Some(constant.to_owned())
}

fn find_geometry(base_type: &str) -> Option<&'static str> {
    Some(match base_type {
        "geometry" | "point" => "POINT(0 0)",
        "multipoint" => "MULTIPOINT(0 0)",
        "linestring" => "LINESTRING(0 0, 1 1)",
        "multilinestring" => "MULTILINESTRING((0 0, 1 1))",
        "polygon" => "POLYGON((0 0, 1 0, 1 1, 0 0))",
        "multipolygon" => "MULTIPOLYGON(((0 0, 1 0, 1 1, 0 0)))",
        "geometrycollection" | "geomcollection" => "GEOMETRYCOLLECTION(POINT(0 0))",
        _ => return None,
    })
}
