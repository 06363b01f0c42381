//! How the export writes rows, so that a load's own clauses read them.

use indexmap::IndexMap;

use super::file::FileGroup;

const CSV_NULL: &str = r"\N";

#[derive(Clone)]
pub(super) enum FileSyntax {
    /// One row on each line.
    Json {
        has_outer_array: bool,
    },
    Csv(CsvSyntax),
}

#[derive(Clone)]
pub(super) struct CsvSyntax {
    column_separator: String,
    line_delimiter: String,
    enclosure: Option<char>,
    escape: Option<char>,
    header_line_count: usize,
}

impl FileSyntax {
    /// The error says what the export cannot write.
    pub fn from_group(group: &FileGroup) -> Result<Self, String> {
        let stated_line_count = group
            .properties
            .get("skip_lines")
            .and_then(|text| text.parse::<u8>().ok());
        let header_line_count = match group.format.as_str() {
            "json" if group.properties.contains_key("json_root") => return Err("JSON under a `json_root`".to_owned()),
            "json" => {
                let has_outer_array = group.is_enabled("strip_outer_array");
                return Ok(Self::Json { has_outer_array });
            }
            "csv" => stated_line_count.unwrap_or(0).into(),
            "csv_with_names" => 1,
            "csv_with_names_and_types" => 2,
            other => return Err(format!("the format {other}")),
        };
        let read_character = |key: &str| group.properties.get(key).and_then(|text| text.chars().next());
        Ok(Self::Csv(CsvSyntax {
            column_separator: decode_separator(group.column_separator.as_deref().unwrap_or("\t"))?,
            line_delimiter: decode_separator(group.line_delimiter.as_deref().unwrap_or("\n"))?,
            enclosure: read_character("enclose"),
            escape: read_character("escape"),
            header_line_count,
        }))
    }

    pub fn get_extension(&self) -> &'static str {
        match self {
            Self::Json { .. } => "json",
            Self::Csv(_) => "csv",
        }
    }

    /// What each file starts with.
    pub fn format_header(&self, field_names: &[String]) -> String {
        let Self::Csv(csv) = self else { return String::new() };
        let line = field_names.join(&csv.column_separator) + &csv.line_delimiter;
        line.repeat(csv.header_line_count)
    }

    /// `values` has one entry for each of `field_names`.
    pub fn format_row(&self, field_names: &[String], values: &[Option<String>]) -> String {
        match self {
            Self::Json { has_outer_array } => {
                let members = IndexMap::<_, _>::from_iter(field_names.iter().zip(values));
                let object = serde_json::to_string(&members).expect("a map of strings is valid JSON");
                if *has_outer_array {
                    format!("[{object}]\n")
                } else {
                    object + "\n"
                }
            }
            Self::Csv(csv) => {
                let fields = Vec::from_iter(values.iter().map(|value| csv.format_field(value.as_deref())));
                fields.join(&csv.column_separator) + &csv.line_delimiter
            }
        }
    }
}

impl CsvSyntax {
    /// Without an enclosure, a value that holds a separator is written as it is, and the load then splits it.
    fn format_field(&self, value: Option<&str>) -> String {
        let Some(text) = value else { return CSV_NULL.to_owned() };
        let is_special = |character: char| [self.enclosure, self.escape].contains(&Some(character));
        let mut field = String::new();
        for character in text.chars() {
            field.extend(self.escape.filter(|_| is_special(character)));
            field.push(character);
        }
        let has_separator = text.contains(&self.column_separator) || text.contains(&self.line_delimiter);
        let needs_enclosure = has_separator || text == CSV_NULL || text.contains(is_special);
        match self.enclosure.filter(|_| needs_enclosure) {
            Some(enclosure) => format!("{enclosure}{field}{enclosure}"),
            None => field,
        }
    }
}

/// Doris reads a separator as hexadecimal bytes if it starts with `\x`, and otherwise expands `\t`, `\n` and `\r`.
fn decode_separator(text: &str) -> Result<String, String> {
    let lower_case = text.to_lowercase();
    let separator = if lower_case.starts_with(r"\x") {
        let bytes = hex::decode(lower_case.replace(r"\x", "")).ok();
        bytes.and_then(|bytes| String::from_utf8(bytes).ok())
    } else {
        Some(text.replace(r"\t", "\t").replace(r"\n", "\n").replace(r"\r", "\r"))
    };
    let separator = separator.filter(|separator| !separator.is_empty());
    separator.ok_or_else(|| format!("the separator `{text}`"))
}
