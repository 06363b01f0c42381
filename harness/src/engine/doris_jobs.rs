//! The streaming jobs and external catalogs that a run creates in Doris. Neither is in a database.

use super::doris_accounts::query_if_supported;
use super::{Engine, Row, Session, SqlError};

impl Session {
    /// The name, status and error of each job whose name starts with `name_prefix`. It needs Doris 4.1.
    pub async fn list_doris_jobs(&mut self, name_prefix: &str) -> Result<Vec<Row>, SqlError> {
        self.query_doris_jobs("Name, Status, ErrorMsg", name_prefix).await
    }

    /// `column_list` must start with `Name`.
    async fn query_doris_jobs(&mut self, column_list: &str, name_prefix: &str) -> Result<Vec<Row>, SqlError> {
        let query = format!("SELECT {column_list} FROM jobs('type' = 'insert')");
        let mut rows = self.query(&query).await?;
        rows.retain(|row| row.text(0).starts_with(name_prefix));
        Ok(rows)
    }

    /// Drops the jobs whose names start with `name_prefix`, and returns their names.
    pub async fn drop_doris_jobs(&mut self, name_prefix: &str) -> Result<Vec<String>, SqlError> {
        // Doris 2.1 and 3.1 have no column `ErrorMsg`.
        let rows = self.query_doris_jobs("Name", name_prefix).await?;
        let names = Vec::from_iter(rows.iter().map(|row| row.text(0).to_owned()));
        for name in &names {
            let name = Engine::Mysql.literal(name);
            self.execute(&format!("DROP JOB IF EXISTS WHERE jobName = {name}"))
                .await?;
        }
        Ok(names)
    }

    /// Drops the catalogs whose names start with `name_prefix`, and returns their names.
    pub async fn drop_doris_catalogs(&mut self, name_prefix: &str) -> Result<Vec<String>, SqlError> {
        let rows = query_if_supported(self, "SHOW CATALOGS").await?;
        let all_names = rows.iter().filter_map(|row| row.get("CatalogName"));
        let names = Vec::from_iter(
            all_names
                .filter(|name| name.starts_with(name_prefix))
                .map(str::to_owned),
        );
        for name in &names {
            let name = Engine::Mysql.quote(name);
            self.execute(&format!("DROP CATALOG IF EXISTS {name}")).await?;
        }
        Ok(names)
    }
}
