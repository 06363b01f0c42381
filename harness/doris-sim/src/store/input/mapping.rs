//! Resolves the names in a load's expressions to its fields, its earlier mappings and the table's columns.

use std::collections::HashSet;

use jiff::tz::TimeZone;

use super::options::{LoadOptions, MergeType};
use super::plan::Origin;
use crate::error::{Outcome, doris_error, require};
use crate::sql::{Expression, Literal, LoadColumn, Model};
use crate::store::expression::Node;
use crate::store::schema::{Column, DELETE_SIGN, Schema};
use crate::value::Type;

pub struct ColumnMappings<'a> {
    schema: &'a Schema,
    zone: &'a TimeZone,
    /// The input's fields, in order and as spelled.
    pub fields: Vec<String>,
    /// Each `name = expression` in order, then those that the merge type and the sequence column imply.
    mappings: Vec<(String, Expression)>,
}

impl<'a> ColumnMappings<'a> {
    pub fn new(schema: &'a Schema, options: &'a LoadOptions) -> Outcome<Self> {
        let mut fields = Vec::new();
        let mut mappings = Vec::new();
        let mut field_names = HashSet::new();
        for column in options.columns.iter().cloned() {
            match column {
                LoadColumn::Field(name) => {
                    require!(
                        field_names.insert(name.to_ascii_lowercase()),
                        "Duplicate column: {name}"
                    );
                    fields.push(name);
                }
                LoadColumn::Mapping { column, expression } => mappings.push((column, expression)),
            }
        }
        if fields.is_empty() {
            let named_columns = options.hidden_columns.iter().filter_map(|name| schema.column(name));
            let columns = schema.visible().chain(named_columns.filter(|column| column.hidden));
            fields.extend(columns.map(|column| column.name.clone()));
        }
        if let Some(delete_sign) = build_delete_sign(&options.merge_type) {
            require!(
                schema.model == Model::Unique,
                "load by MERGE or DELETE is only supported in unique tables."
            );
            mappings.push((DELETE_SIGN.to_owned(), delete_sign));
        }
        if let Some(field) = &options.sequence_field {
            let sequence = schema
                .sequence()
                .ok_or_else(|| doris_error!("There is no sequence column in the table"))?;
            if sequence.hidden {
                mappings.push((sequence.name.clone(), Expression::Column(field.clone())));
            }
        }
        Ok(Self {
            schema,
            zone: &options.zone,
            fields,
            mappings,
        })
    }

    /// A mapping takes precedence over a field of the same name. A field that is not a column is dropped.
    pub fn bind_origin(&self, column: &Column) -> Outcome<Origin> {
        let Some(mapping_index) = self.find_mapping(column) else {
            let field_index = self.fields.iter().position(|name| column.is_named(name));
            return Ok(field_index.map_or(Origin::Unlisted, Origin::Field));
        };
        let node = self.bind_mapping(mapping_index)?;
        // The load checks the length of a text, where a cast would cut it.
        let ty = if column.ty.is_text() { Type::String } else { column.ty };
        node.cast(ty, self.zone).map(Origin::Mapping)
    }

    /// Binds a condition on the fields, which are all text.
    pub fn bind_preceding_filter(&self, condition: &Expression) -> Outcome<Node> {
        let resolve = |name: &str| {
            let index = self.find_field(name);
            index
                .map(Node::from_field)
                .ok_or_else(|| doris_error!("Unknown column '{name}' in the preceding filter"))
        };
        Node::bind(condition, self.zone, &resolve)?.cast(Type::Boolean, self.zone)
    }

    /// Binds a condition on the table's columns.
    pub fn bind_filter(&self, condition: &Expression) -> Outcome<Node> {
        let resolve = |name: &str| -> Outcome<Node> {
            let column = self.schema.expect_column(name)?;
            match self.bind_origin(column)? {
                Origin::Field(index) => self.bind_typed_field(index, column),
                Origin::Mapping(node) => Ok(node),
                Origin::Unlisted => Ok(Node::from_constant(column.ty, column.default_value())),
            }
        };
        Node::bind(condition, self.zone, &resolve)?.cast(Type::Boolean, self.zone)
    }

    fn bind_mapping(&self, index: usize) -> Outcome<Node> {
        let (column, expression) = &self.mappings[index];
        let resolve = |name: &str| -> Outcome<Node> {
            let earlier_mappings = &self.mappings[..index];
            if let Some(earlier_index) = earlier_mappings.iter().rposition(|(mapped, _)| mapped == name) {
                return self.bind_mapping(earlier_index);
            }
            let field_index = self
                .find_field(name)
                .ok_or_else(|| doris_error!("Unknown reference column, column={column}, reference={name}"))?;
            match self.schema.column(name) {
                Some(column) if self.find_mapping(column).is_none() => self.bind_typed_field(field_index, column),
                _ => Ok(Node::from_field(field_index)),
            }
        };
        Node::bind(expression, self.zone, &resolve)
    }

    fn bind_typed_field(&self, index: usize, column: &Column) -> Outcome<Node> {
        let field = Node::from_field(index);
        if column.ty.is_text() {
            return Ok(field);
        }
        field.cast(column.ty, self.zone)
    }

    fn find_field(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.eq_ignore_ascii_case(name))
    }

    fn find_mapping(&self, column: &Column) -> Option<usize> {
        self.mappings.iter().position(|(name, _)| column.is_named(name))
    }
}

fn build_delete_sign(merge_type: &MergeType) -> Option<Expression> {
    match merge_type {
        MergeType::Append => None,
        MergeType::Delete => Some(Expression::Literal(Literal::Number("1".into()))),
        // A condition that is NULL makes the row an error row, since the delete sign is NOT NULL.
        MergeType::Merge(condition) => Some(condition.clone()),
    }
}
