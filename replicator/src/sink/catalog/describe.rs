//! Reading a table's definition.

use std::collections::{BTreeMap, BTreeSet};

use super::Attempt;
use crate::model::{Error, Result};
use crate::sink::{ColumnAttributes, DorisColumn, DorisTable, DorisType, Layout, TableDefinition, same_name, sql};

impl Attempt<'_> {
    pub(super) async fn describe(&mut self, table: &DorisTable) -> Result<Option<Layout>> {
        self.sync().await?;
        let statement = format!("DESC {}", sql::table(table));
        let result = match self.send(&statement).await? {
            Ok(result) => result,
            Err(error) if self.exists(table).await? => return Err(self.handle_refusal(&statement, &error)),
            Err(_) => return Ok(None),
        };
        let column = |row: &Vec<Option<String>>| {
            let cell = |name| result.cell(row, name);
            let is_set = |name| cell(name).is_some_and(|text| matches!(&*text.to_lowercase(), "true" | "yes" | "1"));
            DorisColumn {
                name: cell("Field").unwrap_or_default().to_owned(),
                kind: DorisType::parse(cell("Type").unwrap_or_default()),
                is_key: is_set("Key"),
                nullable: is_set("Null"),
                default: cell("Default").map(str::to_owned),
            }
        };
        Ok(Some(Layout {
            columns: result.rows.iter().map(column).collect(),
        }))
    }

    pub(super) async fn fetch_create_statement(&mut self, table: &DorisTable) -> Result<String> {
        let result = self.query(&format!("SHOW CREATE TABLE {}", sql::table(table))).await?;
        Ok(result
            .rows
            .into_iter()
            .next()
            .and_then(|row| row.into_iter().nth(1)?)
            .unwrap_or_default())
    }

    pub(super) async fn fetch_definition(&mut self, table: &DorisTable) -> Result<TableDefinition> {
        let name = sql::table(table);
        let create_statement = self.fetch_create_statement(table).await?;
        let body = create_statement.split_once('\n').unwrap_or_default().1.to_owned();
        let mut rollups = self.fetch_first_column(&format!("DESC {name} ALL")).await?;
        // The base index has the table's name, and only the first column of each index has its name.
        rollups.retain(|index| !index.is_empty() && !same_name(index, &table.table));
        let constraints = self
            .fetch_first_column(&format!("SHOW CONSTRAINTS FROM {name}"))
            .await?;
        Ok(TableDefinition {
            body,
            rollups,
            constraints,
        })
    }

    async fn fetch_first_column(&mut self, statement: &str) -> Result<BTreeSet<String>> {
        let result = self.query(statement).await?;
        Ok(result
            .rows
            .into_iter()
            .filter_map(|row| row.into_iter().next()?)
            .collect())
    }

    pub(super) async fn fetch_attributes(
        &mut self,
        table: &DorisTable,
        column: &DorisColumn,
    ) -> Result<ColumnAttributes> {
        let create_statement = self.fetch_create_statement(table).await?;
        // `create_statement` has the comment too, but escaped ambiguously.
        let result = self
            .query(&format!("SHOW FULL COLUMNS FROM {}", sql::table(table)))
            .await?;
        let row = result
            .rows
            .iter()
            .find(|row| result.cell(row, "Field") == Some(&column.name));
        let comment = row.and_then(|row| result.cell(row, "Comment")).unwrap_or_default();
        Ok(ColumnAttributes::new(column, &create_statement, comment))
    }

    pub(super) async fn fetch_partition_versions(&mut self, table: &DorisTable) -> Result<BTreeMap<u64, u64>> {
        let result = self
            .query(&format!("SHOW PARTITIONS FROM {}", sql::table(table)))
            .await?;
        let parse_row = |row: &Vec<Option<String>>| {
            Some((
                result.cell(row, "PartitionId")?.parse().ok()?,
                result.cell(row, "VisibleVersion")?.parse().ok()?,
            ))
        };
        let versions: Option<_> = result.rows.iter().map(parse_row).collect();
        let cause = "Doris's answer to SHOW PARTITIONS lacks PartitionId or VisibleVersion";
        versions.ok_or_else(|| Error::stop(cause, "use Doris 2.1 or later"))
    }

    async fn exists(&mut self, table: &DorisTable) -> Result<bool> {
        let database = sql::text(&table.database);
        let filter = format!("TABLE_SCHEMA = {database} AND TABLE_NAME = {}", sql::text(&table.table));
        let found = self
            .query(&format!(
                "SELECT TABLE_NAME FROM information_schema.tables WHERE {filter}"
            ))
            .await?;
        Ok(!found.rows.is_empty())
    }
}
