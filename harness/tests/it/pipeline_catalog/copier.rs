//! A pipeline that polls MariaDB, and writes what has changed to Doris by SQL. A table's first column is its key.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use cdcbench::engine::{Account, Engine, Server, Session};

use super::behavior::Behavior;

const POLL_INTERVAL: Duration = Duration::from_millis(40);
/// The only table that a [`Behavior`] applies to.
const AFFECTED_TABLE: &str = "orders";

/// `None` is NULL.
pub type Row = Vec<Option<String>>;

#[derive(Clone)]
pub struct Change {
    pub key: String,
    pub before: Option<Row>,
    pub after: Option<Row>,
}

/// A source table, as last read.
#[derive(Clone)]
pub struct Table {
    pub name: String,
    /// The name and Doris type of each column.
    pub columns: Vec<(String, String)>,
    pub rows: BTreeMap<String, Row>,
    /// How many batches of changes have been written. The first is the snapshot.
    pub batch_count: usize,
}

impl Table {
    /// `key_model` is `UNIQUE` or `DUPLICATE`.
    pub fn build_create(&self, key_model: &str) -> String {
        let definitions: Vec<_> = self
            .columns
            .iter()
            .map(|(name, kind)| format!("`{name}` {kind}"))
            .collect();
        let key = &self.columns[0].0;
        format!(
            "CREATE TABLE IF NOT EXISTS `{}` ({}) {key_model} KEY (`{key}`) DISTRIBUTED BY HASH (`{key}`) BUCKETS 1 \
             PROPERTIES ('replication_num' = '1')",
            self.name,
            definitions.join(", ")
        )
    }

    /// `None` if there are no rows.
    pub fn build_insert<'a>(&self, rows: impl IntoIterator<Item = &'a Row>) -> Option<String> {
        let format_value =
            |value: &Option<String>| value.as_ref().map_or("NULL".into(), |text| Engine::Mysql.literal(text));
        let format_row = |row: &Row| format!("({})", Vec::from_iter(row.iter().map(format_value)).join(", "));
        let tuples: Vec<_> = rows.into_iter().map(format_row).collect();
        let names: Vec<_> = self.columns.iter().map(|(name, _)| format!("`{name}`")).collect();
        (!tuples.is_empty()).then(|| {
            format!(
                "INSERT INTO `{}` ({}) VALUES {}",
                self.name,
                names.join(", "),
                tuples.join(", ")
            )
        })
    }

    pub fn build_writes(&self, changes: &[Change]) -> Vec<String> {
        let deletes = changes.iter().filter(|change| change.after.is_none());
        let keys: Vec<_> = deletes.map(|change| Engine::Mysql.literal(&change.key)).collect();
        let delete = format!(
            "DELETE FROM `{}` WHERE `{}` IN ({})",
            self.name,
            self.columns[0].0,
            keys.join(", ")
        );
        let insert = self.build_insert(changes.iter().filter_map(|change| change.after.as_ref()));
        insert.into_iter().chain((!keys.is_empty()).then_some(delete)).collect()
    }

    /// Replaces the rows, and returns the differences.
    fn update_rows(&mut self, rows: BTreeMap<String, Row>) -> Vec<Change> {
        let old_rows = std::mem::replace(&mut self.rows, rows);
        let new_keys = self.rows.keys().filter(|key| !old_rows.contains_key(*key));
        let build_change = |key: &String| Change {
            key: key.clone(),
            before: old_rows.get(key).cloned(),
            after: self.rows.get(key).cloned(),
        };
        old_rows
            .keys()
            .chain(new_keys)
            .map(build_change)
            .filter(|change| change.before != change.after)
            .collect()
    }
}

/// The driver file runs this test binary again, for [`run_copier`] alone.
pub fn build_driver_file(behavior: Behavior) -> String {
    let program = serde_json::Value::from(std::env::current_exe().unwrap().to_str().unwrap());
    let max_delay_ms = 2 * (POLL_INTERVAL + behavior.get_extra_delay()).as_millis();
    format!(
        "name: copier
max_delay: {max_delay_ms}ms
start: exec \"$COPIER\" --ignored --nocapture --exact pipeline_catalog::copier::run_copier
ready: test -e {{{{ state_dir }}}}/ready
env:
  COPIER: {program}
  COPIER_BEHAVIOR: {behavior:?}
  COPIER_READY_FILE: '{{{{ state_dir }}}}/ready'
  COPIER_DATABASE: '{{{{ source.database }}}}'
  SOURCE_ADDRESS: '{{{{ source.host }}}}:{{{{ source.port }}}}'
  SOURCE_USER: '{{{{ source.user }}}}'
  DORIS_ADDRESS: '{{{{ doris.query_host }}}}:{{{{ doris.query_port }}}}'
  DORIS_USER: '{{{{ doris.user }}}}'
"
    )
}

#[tokio::test]
#[ignore = "not a test, but the program that the copier's driver file starts"]
async fn run_copier() -> Result<()> {
    let Ok(behavior) = std::env::var("COPIER_BEHAVIOR") else {
        return Ok(());
    };
    let database = std::env::var("COPIER_DATABASE")?;
    let mut copier = Copier {
        behavior: serde_json::from_value(behavior.into())?,
        source: connect("SOURCE", Some(&database)).await?,
        doris: connect("DORIS", None).await?,
        tables: HashMap::new(),
    };
    copier.source.configure_for_harness().await?;
    copier
        .doris
        .execute(&format!("CREATE DATABASE IF NOT EXISTS `{database}`"))
        .await?;
    copier.doris.execute(&format!("USE `{database}`")).await?;
    copier.copy_tables().await?;
    std::fs::write(std::env::var("COPIER_READY_FILE")?, "")?;
    loop {
        tokio::time::sleep(POLL_INTERVAL + copier.behavior.get_extra_delay()).await;
        copier.copy_tables().await?;
    }
}

/// `end` is `SOURCE` or `DORIS`. Both speak MySQL's protocol.
async fn connect(end: &str, database: Option<&str>) -> Result<Session> {
    let user = std::env::var(format!("{end}_USER"))?;
    let password = std::env::var(format!("CDCBENCH_{end}_PASSWORD"))?;
    let address = std::env::var(format!("{end}_ADDRESS"))?.parse().unwrap();
    let server = Server {
        engine: Engine::Mariadb,
        address,
        account: Account {
            user,
            password: password.into(),
        },
        tls: None,
    };
    Ok(server.connect(database).await?)
}

struct Copier {
    behavior: Behavior,
    source: Session,
    doris: Session,
    tables: HashMap<String, Table>,
}

impl Copier {
    async fn copy_tables(&mut self) -> Result<()> {
        for name in self.source.query("SHOW TABLES").await?.iter().map(|row| row.text(0)) {
            let behavior = if name == AFFECTED_TABLE {
                self.behavior
            } else {
                Behavior::Plain
            };
            let mut table = match self.tables.remove(name) {
                Some(table) => table,
                None => self.describe_table(name).await?,
            };
            let rows = match behavior {
                Behavior::PollsByUpdateTime => self.read_recent_rows(&table).await?,
                _ => self.read_rows(&table, "TRUE").await?,
            };
            let changes = table.update_rows(rows);
            if table.batch_count == 0 || !changes.is_empty() {
                for statement in behavior.build_statements(&table, changes) {
                    self.doris.execute(&statement).await?;
                }
                table.batch_count += 1;
            }
            self.tables.insert(name.to_owned(), table);
        }
        Ok(())
    }

    async fn describe_table(&mut self, name: &str) -> Result<Table> {
        let mut columns = Vec::new();
        for column in self.source.query(&format!("DESCRIBE `{name}`")).await? {
            let doris_type = match column.text(1) {
                kind if kind.contains("int") => "BIGINT",
                kind if kind.starts_with("decimal") || kind.starts_with("datetime") => kind,
                _ => "VARCHAR(2000)",
            };
            columns.push((column.text(0).to_owned(), doris_type.to_owned()));
        }
        Ok(Table {
            name: name.to_owned(),
            columns,
            rows: BTreeMap::new(),
            batch_count: 0,
        })
    }

    async fn read_rows(&mut self, table: &Table, condition: &str) -> Result<BTreeMap<String, Row>> {
        let rows = self
            .source
            .query(&format!("SELECT * FROM `{}` WHERE {condition}", table.name))
            .await?;
        Ok(rows
            .into_iter()
            .map(|row| (row.text(0).to_owned(), row.values))
            .collect())
    }

    /// Reads by the last column, `updated_at`, with an hour's overlap. Deletes show in the list of keys.
    async fn read_recent_rows(&mut self, table: &Table) -> Result<BTreeMap<String, Row>> {
        let Some(watermark) = table.rows.values().filter_map(|row| row.last()?.as_ref()).max() else {
            return self.read_rows(table, "TRUE").await;
        };
        let keys = self.source.query(&format!("SELECT id FROM `{}`", table.name)).await?;
        let known_rows = keys.iter().filter_map(|key| table.rows.get_key_value(key.text(0)));
        let mut rows: BTreeMap<_, _> = known_rows.map(|(key, row)| (key.clone(), row.clone())).collect();
        rows.extend(
            self.read_rows(table, &format!("updated_at >= '{watermark}' - INTERVAL 1 HOUR"))
                .await?,
        );
        Ok(rows)
    }
}
