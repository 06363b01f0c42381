//! Doris's ARRAYs and MAPs of text as JSON.
//!
//! Doris prints each element in quotes and escapes nothing, so its own text is ambiguous. `CAST(… AS JSON)` would
//! cut each element at a NUL.

/// An expression for the JSON text of `column`, spaced as Doris prints it. `None` if `declared_type` is not an ARRAY or
/// a MAP, or holds anything but text.
pub(super) fn select_as_json(column: &str, declared_type: &str) -> Option<String> {
    let is_collection = declared_type.ends_with('>');
    is_collection.then(|| format_value(column, &declared_type.to_ascii_lowercase(), 0))?
}

/// `depth` keeps the parameters of nested lambdas apart.
fn format_value(value: &str, declared_type: &str, depth: usize) -> Option<String> {
    let Some((name, arguments)) = declared_type.strip_suffix('>').and_then(|rest| rest.split_once('<')) else {
        let is_text = ["string", "text", "varchar", "char"]
            .iter()
            .any(|name| declared_type.starts_with(name));
        return is_text.then(|| format!("json_quote({value})"));
    };
    let element = format!("e{depth}");
    match name {
        "array" => {
            let item = format_value(&element, arguments, depth + 1)?;
            Some(format!(
                "concat('[', array_join(array_map({element} -> {item}, {value}), ', ', 'null'), ']')"
            ))
        }
        "map" => {
            let (key_type, element_type) = arguments.split_once(',')?;
            let key = format!("k{depth}");
            let name = format_value(&key, key_type, depth + 1)?;
            let item = format_value(&element, element_type.trim_start(), depth + 1)?;
            let member = format!("concat(ifnull({name}, 'null'), ':', ifnull({item}, 'null'))");
            let members = format!("array_map(({key}, {element}) -> {member}, map_keys({value}), map_values({value}))");
            Some(format!("concat('{{', array_join({members}, ', '), '}}')"))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_collections_of_text_are_rewritten() {
        assert_eq!(
            select_as_json("`tags`", "array<varchar(20)>").unwrap(),
            "concat('[', array_join(array_map(e0 -> json_quote(e0), `tags`), ', ', 'null'), ']')"
        );
        for declared_type in [
            "array<array<string>>",
            "map<string,string>",
            "map<char(2),array<string>>",
        ] {
            assert!(select_as_json("`c`", declared_type).is_some(), "{declared_type}");
        }
        for declared_type in [
            "string",
            "array<int(11)>",
            "map<int(11),string>",
            "struct<string>",
            "array<>",
        ] {
            assert_eq!(select_as_json("`c`", declared_type), None, "{declared_type}");
        }
    }
}
