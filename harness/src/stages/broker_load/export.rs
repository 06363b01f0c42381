//! Writes the rows of source tables to files on S3.

use anyhow::{Context, Result};
use cdcbench_checker::TableName;
use futures_util::TryStreamExt;

use super::file_syntax::FileSyntax;
use crate::engine::Session;
use crate::env::s3::S3Client;
use crate::stages::schedule::TableCopy;

/// A file is held in memory until it has this size.
const FILE_BYTES: usize = 32 << 20;

/// The files for one Doris table.
pub(super) struct Export {
    /// A SELECT for each source table.
    queries: Vec<(TableName, String)>,
    field_names: Vec<String>,
    syntax: FileSyntax,
}

impl Export {
    /// The error is the first of `field_names` that is no column of the source.
    pub fn new(copy: &TableCopy, field_names: Vec<String>, syntax: FileSyntax) -> Result<Self, String> {
        let mut column_indexes = Vec::new();
        for name in &field_names {
            let mut columns = copy.table.columns.iter();
            let index = columns.position(|column| column.source.name.eq_ignore_ascii_case(name));
            column_indexes.push(index.ok_or_else(|| name.clone())?);
        }
        let mut queries = Vec::new();
        for query in &copy.queries {
            let items = Vec::from_iter(column_indexes.iter().map(|&index| query.expressions[index].as_str()));
            let select = format!("SELECT {} FROM {}", items.join(", "), query.quoted_table);
            queries.push((query.table.name.clone(), select));
        }
        Ok(Self {
            queries,
            field_names,
            syntax,
        })
    }

    /// Stands for an export whose tables are not known yet.
    pub fn for_preview(syntax: FileSyntax) -> Self {
        Self {
            queries: Vec::new(),
            field_names: Vec::new(),
            syntax,
        }
    }

    /// Matches every file in `directory`.
    pub fn format_pattern(&self, directory: &str) -> String {
        format!("{directory}/*.{}", self.syntax.get_extension())
    }

    /// Writes at least one file into `directory`, and returns the number of rows.
    pub async fn write_files(&self, source: &mut Session, client: &S3Client, directory: &str) -> Result<u64> {
        let header = self.syntax.format_header(&self.field_names);
        let format_name = |file_index: u32| format!("{directory}/{file_index}.{}", self.syntax.get_extension());
        let mut content = header.clone();
        let mut file_index = 0;
        let mut row_count = 0;
        for (table, select) in &self.queries {
            let describe_failure = || format!("cannot export {table}");
            let mut rows = source.stream_rows(select).await.with_context(describe_failure)?;
            while let Some(values) = rows.try_next().await.with_context(describe_failure)? {
                if content.len() >= FILE_BYTES {
                    let full_content = std::mem::replace(&mut content, header.clone());
                    client.put_object(&format_name(file_index), full_content.into()).await?;
                    file_index += 1;
                }
                content.push_str(&self.syntax.format_row(&self.field_names, &values));
                row_count += 1;
            }
        }
        client.put_object(&format_name(file_index), content.into()).await?;
        Ok(row_count)
    }
}
