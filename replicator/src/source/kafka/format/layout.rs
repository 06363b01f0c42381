//! How the rows of each table are read. A layout is worked out once, and found again for each message.

use std::sync::Arc;

use hashbrown::HashMap;
use jiff::tz::TimeZone;

use super::encoding::{Encoding, RenderContext};
use super::json::Object;
use super::source_type::{Dialect, SourceType, TypeClass};
use super::{DecodeError, DecodeResult};
use crate::config::DeclaredColumn;
use crate::model::{ColumnType, Fill, TableName, time_zone};
use crate::source::kafka::Settings;
use crate::source::kafka::change::{RowImage, Shape, ShapeColumn};

/// Partitions can be on either side of a few schema changes.
const MAX_LAYOUTS_PER_TABLE: usize = 4;
/// Key members that identify the table and are no columns: Debezium's topic router adds one, and so does Flink CDC.
const TABLE_KEY_MEMBERS: [&str; 2] = ["__dbz__physicalTableIdentifier", "TableId"];
/// Debezium's placeholder for a value that the log left out, in a string, bytes, a map and each kind of array.
const PLACEHOLDER_PREFIXES: [&str; 8] = [
    r#""__debezium_unavailable_value""#,
    r#""X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==""#,
    r#""{\"__debezium_unavailable_value\":"#,
    r#"{"__debezium_unavailable_value":"#,
    r#"["__debezium_unavailable_value"]"#,
    r#"["X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="]"#,
    r#"["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]"#,
    "[95,95,100,101,98,101,122,105,117,109,95,117,110,",
];

/// The tables that a topic's messages have named. `None` stands for one that is not selected.
#[derive(Default)]
pub struct Tables {
    by_name: HashMap<String, Option<TableLayouts>>,
    lookup_key: String,
    pub skipped: Vec<TableName>,
}

pub struct TableLayouts {
    pub name: Arc<TableName>,
    declared_columns: Vec<DeclaredColumn>,
    layouts: Vec<Layout>,
}

/// What selects a layout.
pub struct LayoutKey<'a> {
    /// A hash of the message's description of its types; zero if it has none.
    pub types_id: u64,
    pub row: &'a Object<'a>,
    pub key_names: &'a [&'a str],
}

pub struct Layout {
    types_id: u64,
    key_names: Vec<String>,
    pub shape: Arc<Shape>,
    pub formats: Vec<ColumnFormat>,
}

pub struct ColumnFormat {
    pub kind: ColumnType,
    pub encoding: Encoding,
    pub fill: Fill,
    pub is_key: bool,
    /// A value other than null shows that an old row was logged in full.
    pub proves_full_image: bool,
}

/// A column that a format is asked to describe.
pub struct ColumnRequest<'a> {
    pub name: &'a str,
    pub is_key: bool,
    pub declared: Option<&'a DeclaredColumn>,
    pub table: &'a TableName,
    pub settings: &'a Settings,
}

impl Tables {
    pub fn find_selected(
        &mut self,
        database: &str,
        schema: Option<&str>,
        table: &str,
        settings: &Settings,
    ) -> Option<&mut TableLayouts> {
        self.lookup_key.clear();
        self.lookup_key
            .extend([database, "\0", schema.unwrap_or_default(), "\0", table]);
        let entry = self.by_name.entry_ref(self.lookup_key.as_str()).or_insert_with(|| {
            let name = TableName {
                database: database.to_owned(),
                schema: schema.map(str::to_owned),
                table: table.to_owned(),
            };
            if !settings.is_selected(&name) {
                self.skipped.push(name);
                return None;
            }
            Some(TableLayouts::new(name, settings))
        });
        entry.as_mut()
    }
}

impl TableLayouts {
    fn new(name: TableName, settings: &Settings) -> Self {
        Self {
            declared_columns: find_declared_columns(&name, settings).to_vec(),
            name: Arc::new(name),
            layouts: Vec::new(),
        }
    }

    pub fn has_declared_key(&self) -> bool {
        self.declared_columns.iter().any(|column| column.is_key)
    }

    /// `describe_column` is called only for a layout that is new.
    pub fn find_layout(
        &mut self,
        key: &LayoutKey,
        settings: &Settings,
        describe_column: impl Fn(&ColumnRequest) -> DecodeResult<ColumnFormat>,
    ) -> DecodeResult<&Layout> {
        if let Some(index) = self.layouts.iter().position(|layout| layout.matches(key)) {
            return Ok(&self.layouts[index]);
        }
        let layout = self.build_layout(key, settings, describe_column)?;
        self.layouts.truncate(MAX_LAYOUTS_PER_TABLE - 1);
        self.layouts.insert(0, layout);
        Ok(&self.layouts[0])
    }

    fn build_layout(
        &self,
        key: &LayoutKey,
        settings: &Settings,
        describe_column: impl Fn(&ColumnRequest) -> DecodeResult<ColumnFormat>,
    ) -> DecodeResult<Layout> {
        let key_indexes = self.find_key_indexes(key)?;
        let mut columns: Vec<ShapeColumn> = Vec::new();
        let mut formats = Vec::new();
        for (index, name) in key.row.list_names().enumerate() {
            if columns.iter().any(|column| column.name == name) {
                return Err(DecodeError::new(format!("the row has the column `{name}` twice")));
            }
            let request = ColumnRequest {
                name,
                is_key: key_indexes.contains(&index),
                declared: self.declared_columns.iter().find(|column| column.name == name),
                table: &self.name,
                settings,
            };
            let format = describe_column(&request)?;
            check_instant_key(name, &format, &settings.pipeline.time_zone)?;
            columns.push(ShapeColumn {
                name: name.to_owned(),
                kind: format.kind,
                fill: format.fill.clone(),
            });
            formats.push(format);
        }
        Ok(Layout {
            types_id: key.types_id,
            key_names: key.key_names.iter().map(|name| (*name).to_owned()).collect(),
            shape: Arc::new(Shape {
                columns,
                key: key_indexes,
            }),
            formats,
        })
    }

    fn find_key_indexes(&self, key: &LayoutKey) -> DecodeResult<Vec<usize>> {
        let declared_key = self.declared_columns.iter().filter(|column| column.is_key);
        let mut names = Vec::from_iter(declared_key.map(|column| column.name.as_str()));
        if names.is_empty() {
            names.extend(key.key_names);
        }
        let mut indexes = Vec::new();
        for name in names {
            match key.row.list_names().position(|column| column == name) {
                Some(index) => indexes.push(index),
                None if TABLE_KEY_MEMBERS.contains(&name) => {}
                None => return Err(DecodeError::new(format!("the row lacks the key column `{name}`"))),
            }
        }
        if indexes.is_empty() {
            let remedy = format!(
                "declare a PRIMARY KEY under `{}`, or leave the table out with `tables.exclude`",
                format_declaration_key(&self.name)
            );
            return Err(DecodeError::with_remedy("the message names no key column", remedy));
        }
        Ok(indexes)
    }
}

impl Layout {
    fn matches(&self, key: &LayoutKey) -> bool {
        let names = self.shape.columns.iter().map(|column| column.name.as_str());
        self.types_id == key.types_id && self.key_names == key.key_names && names.eq(key.row.list_names())
    }

    /// Each cell comes from the first of `sources` that has a value for it, and is absent if none has.
    pub fn render_row(&self, sources: &[&Object], zone: &TimeZone) -> DecodeResult<RowImage> {
        let members = sources.iter().flat_map(|source| &source.0);
        let capacity = members.map(|(_, value)| value.get().len() + size_of::<u64>()).sum();
        RowImage::build(capacity, |row| {
            for (index, (column, format)) in self.shape.columns.iter().zip(&self.formats).enumerate() {
                let mut candidates = sources.iter().filter_map(|source| source.find(&column.name, index));
                let context = RenderContext {
                    zone,
                    is_key: format.is_key,
                };
                match candidates.find(|json| !is_placeholder(json)) {
                    None | Some("null") if format.is_key => {
                        return Err(DecodeError::new(format!("key column `{}` has no value", column.name)));
                    }
                    None => row.absent(),
                    Some("null") => row.null(),
                    Some(json) => row
                        .value_with(|out| format.encoding.render(json, context, out))
                        .map_err(|error| error.add_context(format_args!("column `{}`", column.name)))?,
                }
            }
            Ok(())
        })
    }
}

impl ColumnRequest<'_> {
    /// The type that the pipeline file declares. One that is not built in, such as an enum, is text.
    pub fn find_declared_type(&self, dialect: Dialect) -> Option<SourceType> {
        let text = SourceType {
            kind: ColumnType::Text,
            class: TypeClass::Plain,
        };
        let declared_type = SourceType::parse(dialect, &self.declared?.sql_type).unwrap_or(text);
        Some(self.apply_options(declared_type))
    }

    pub fn apply_options(&self, mut source_type: SourceType) -> SourceType {
        // In a key, reading 2 as true would merge rows.
        if source_type.class == TypeClass::Flag && self.settings.kafka.tinyint1_as_boolean && !self.is_key {
            source_type.kind = ColumnType::Boolean;
        }
        source_type
    }

    /// The format of a column about which the message says nothing but its type, if that.
    pub fn build_format(&self, kind: ColumnType, encoding: Encoding) -> ColumnFormat {
        ColumnFormat {
            kind,
            encoding,
            fill: self.declared.map_or(Fill::Unknown, |declared| declared.fill.clone()),
            is_key: self.is_key,
            proves_full_image: false,
        }
    }

    pub fn describe_missing_type(&self) -> DecodeError {
        DecodeError::with_remedy(
            format!(
                "the message does not give the type of column `{}`, so its values could mean anything",
                self.name
            ),
            format!("declare the column under `{}`", format_declaration_key(self.table)),
        )
    }
}

pub fn find_declared_columns<'a>(table: &TableName, settings: &'a Settings) -> &'a [DeclaredColumn] {
    let mut declared_tables = settings.kafka.declared_tables.iter();
    let declared = declared_tables.find(|declared| declared.tables.matches(table.get_namespace(), &table.table));
    declared.map_or(&[], |declared| &declared.columns)
}

fn format_declaration_key(table: &TableName) -> String {
    format!("schema.columns.{}.{}", table.get_namespace(), table.table)
}

fn check_instant_key(name: &str, format: &ColumnFormat, zone: &TimeZone) -> DecodeResult<()> {
    let is_instant_key = format.is_key && matches!(format.encoding, Encoding::Instant(_));
    match time_zone::describe_ambiguous_key(name, zone).filter(|_| is_instant_key) {
        Some(cause) => Err(DecodeError::with_remedy(cause, time_zone::AMBIGUOUS_KEY_REMEDIATION)),
        None => Ok(()),
    }
}

#[inline]
fn is_placeholder(json: &str) -> bool {
    json.len() >= PLACEHOLDER_PREFIXES[0].len() && PLACEHOLDER_PREFIXES.iter().any(|prefix| json.starts_with(prefix))
}
