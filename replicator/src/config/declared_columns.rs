//! `schema.columns.TABLES`: column definitions for messages that do not describe their columns.

use cdcbench_pipeline_config::{Block, ParseResult};
use sqlparser::ast::{ColumnDef, ColumnOption, Expr, Value};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::pattern::TablePattern;
use crate::model::Fill;

#[derive(Debug, Clone)]
pub struct DeclaredTable {
    pub tables: TablePattern,
    pub columns: Vec<DeclaredColumn>,
}

#[derive(Debug, Clone)]
pub struct DeclaredColumn {
    pub name: String,
    /// In the spelling of the database that the messages come from.
    pub sql_type: String,
    pub is_key: bool,
    pub fill: Fill,
}

impl DeclaredTable {
    pub(super) fn read_all(block: &mut Block) -> ParseResult<Vec<Self>> {
        let mut declared_tables = Vec::new();
        for (pattern, entry) in block.take_prefixed("schema.columns.") {
            let tables = TablePattern::parse(&pattern).map_err(|cause| entry.refusal(&cause))?;
            let columns = block.convert(&entry, |text| parse_columns(text).map_err(|error| error.to_string()))?;
            declared_tables.push(Self { tables, columns });
        }
        Ok(declared_tables)
    }
}

fn parse_columns(text: &str) -> Result<Vec<DeclaredColumn>, ParserError> {
    let mut parser = Parser::new(&GenericDialect).try_with_sql(text)?;
    let definitions = parser.parse_comma_separated(Parser::parse_column_def)?;
    parser.expect_token(&Token::EOF)?;
    Ok(definitions.into_iter().map(convert_definition).collect())
}

fn convert_definition(definition: ColumnDef) -> DeclaredColumn {
    let mut column = DeclaredColumn {
        name: definition.name.value,
        sql_type: definition.data_type.to_string(),
        is_key: false,
        fill: Fill::Null,
    };
    for option in definition.options {
        match option.option {
            ColumnOption::PrimaryKey(_) => column.is_key = true,
            ColumnOption::Default(default) => column.fill = convert_default(&default),
            ColumnOption::Generated { .. } => column.fill = Fill::Unknown,
            _ => {}
        }
    }
    column
}

fn convert_default(default: &Expr) -> Fill {
    let Expr::Value(literal) = default else {
        let text = default.to_string();
        let is_signed_number = text.parse::<f64>().is_ok();
        return if is_signed_number {
            Fill::Constant(text)
        } else {
            Fill::Unknown
        };
    };
    match &literal.value {
        Value::Null => Fill::Null,
        Value::Boolean(flag) => Fill::Constant(u8::from(*flag).to_string()),
        Value::Number(text, _) | Value::SingleQuotedString(text) => Fill::Constant(text.clone()),
        _ => Fill::Unknown,
    }
}
