//! CREATE, DROP and REFRESH of a JDBC catalog, and SHOW CATALOGS.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::jdbc::{JdbcConnection, JdbcSettings, JdbcUrl, Protocol};
use super::{build_empty_reply, parse_properties, run_to_completion};
use crate::error::{DorisError, Outcome, doris_error, require};
use crate::lock;
use crate::sql::{Privilege, Scope, Tokens};
use crate::store::Store;
use crate::store::query::{Command, Grid, Reply, Session};

pub(super) const INTERNAL_CATALOG: &str = "internal";
/// Doris accepts any other property too. These change the names or the types that it reads.
const UNIMPLEMENTED_PROPERTIES: [&str; 5] = [
    "enable.mapping.timestamp_tz",
    "enable.mapping.varbinary",
    "exclude_database_list",
    "include_database_list",
    "meta_names_mapping",
];

pub struct JdbcCatalog {
    id: u64,
    pub(super) settings: JdbcSettings,
    /// The property `lower_case_meta_names`.
    pub(super) has_lower_case_names: bool,
    refresh_interval: Option<Duration>,
    /// By database and table.
    cached_tables: Mutex<BTreeMap<(String, String), CachedTable>>,
}

struct CachedTable {
    column_names: Vec<String>,
    read_time: Instant,
}

impl JdbcCatalog {
    /// Doris keeps the columns that it first read until the catalog is refreshed.
    pub(super) fn cache_column_names(&self, database: &str, table: &str, current_names: Vec<String>) -> Vec<String> {
        let mut tables = lock(&self.cached_tables);
        if let Some(interval) = self.refresh_interval {
            tables.retain(|_, table| table.read_time.elapsed() < interval);
        }
        let cached = tables
            .entry((database.to_owned(), table.to_owned()))
            .or_insert(CachedTable {
                column_names: current_names,
                read_time: Instant::now(),
            });
        cached.column_names.clone()
    }
}

enum CatalogCommand {
    Create {
        name: String,
        if_not_exists: bool,
        properties: BTreeMap<String, String>,
    },
    Drop {
        name: String,
        if_exists: bool,
    },
    Refresh(String),
    Show,
}

pub fn parse_command(tokens: &mut Tokens) -> Outcome<Option<Box<dyn Command>>> {
    let command = if tokens.words("CREATE CATALOG") {
        let if_not_exists = tokens.words("IF NOT EXISTS");
        let name = tokens.name()?;
        tokens.after("COMMENT", Tokens::string)?;
        CatalogCommand::Create {
            name,
            if_not_exists,
            properties: tokens.after("PROPERTIES", parse_properties)?.unwrap_or_default(),
        }
    } else if tokens.words("DROP CATALOG") {
        CatalogCommand::Drop {
            if_exists: tokens.words("IF EXISTS"),
            name: tokens.name()?,
        }
    } else if tokens.words("REFRESH CATALOG") {
        CatalogCommand::Refresh(tokens.name()?)
    } else if tokens.words("SHOW CATALOGS") {
        CatalogCommand::Show
    } else {
        return Ok(None);
    };
    Ok(Some(Box::new(command)))
}

impl Command for CatalogCommand {
    fn execute(self: Box<Self>, store: &Arc<Store>, session: &Session) -> Outcome<Reply> {
        let require_privilege = |privilege, name: &str| {
            let scope = Scope::ExternalCatalog(name.to_owned());
            let state = store.state();
            state.accounts.require_privilege(&session.user, privilege, &scope)
        };
        match *self {
            Self::Create {
                name,
                if_not_exists,
                properties,
            } => {
                require!(name != INTERNAL_CATALOG, "Internal catalog name can't be create.");
                require_privilege(Privilege::Create, &name)?;
                let catalog = Arc::new(build_catalog(store.next_id(), &properties)?);
                let catalogs = &mut store.at_master()?.jdbc_catalogs;
                require!(
                    if_not_exists || !catalogs.contains_key(&name),
                    "Catalog had already exist with name: {name}"
                );
                catalogs.entry(name).or_insert(catalog);
            }
            Self::Drop { name, if_exists } => {
                require!(name != INTERNAL_CATALOG, "Internal catalog can't be dropped.");
                require_privilege(Privilege::Drop, &name)?;
                let dropped = store.at_master()?.jdbc_catalogs.remove(&name);
                require!(if_exists || dropped.is_some(), "No catalog found with name: {name}");
            }
            Self::Refresh(name) => {
                let state = store.at_master()?;
                let catalog = state.jdbc_catalogs.get(&name);
                let catalog = catalog.ok_or_else(|| doris_error!("Unknown catalog '{name}'"))?;
                require!(
                    state.accounts.can_see_catalog(&session.user, &name),
                    "Access denied for user '{}' to catalog '{name}'",
                    session.user
                );
                lock(&catalog.cached_tables).clear();
            }
            Self::Show => return Ok(Reply::Rows(list_catalogs(store, session))),
        }
        Ok(build_empty_reply())
    }
}

fn list_catalogs(store: &Store, session: &Session) -> Grid {
    let state = store.state();
    let mut grid = Grid::new("CatalogId CatalogName Type IsCurrent");
    grid.push(&[&0, &INTERNAL_CATALOG, &INTERNAL_CATALOG, &"Yes"]);
    for (name, catalog) in &state.jdbc_catalogs {
        if state.accounts.can_see_catalog(&session.user, name) {
            grid.push(&[&catalog.id, &name, &"jdbc", &"No"]);
        }
    }
    grid
}

/// No driver is loaded. The source is contacted unless `test_connection` is false.
fn build_catalog(id: u64, properties: &BTreeMap<String, String>) -> Outcome<JdbcCatalog> {
    let find_property = |name: &str| {
        let value = properties.get(name).or_else(|| properties.get(&format!("jdbc.{name}")));
        value.map(String::as_str)
    };
    let require_property =
        |name| find_property(name).ok_or_else(|| doris_error!("Required property '{name}' is missing"));
    let catalog_type = find_property("type").ok_or_else(|| doris_error!("Missing property 'type' in properties"))?;
    if catalog_type != "jdbc" {
        return Err(DorisError::not_implemented(format_args!(
            "a catalog of the type {catalog_type}"
        )));
    }
    let is_in_use = |name: &&str| find_property(name).is_some_and(|value| !value.is_empty() && value != "false");
    if let Some(name) = UNIMPLEMENTED_PROPERTIES.into_iter().find(is_in_use) {
        return Err(DorisError::not_implemented(format_args!("the catalog property {name}")));
    }

    let url = JdbcUrl::parse(require_property("jdbc_url")?)?;
    check_driver_url(require_property("driver_url")?)?;
    let known_classes: &[&str] = match url.protocol {
        Protocol::Mysql => &["com.mysql.cj.jdbc.Driver", "com.mysql.jdbc.Driver"],
        Protocol::Postgres => &["org.postgresql.Driver"],
    };
    let driver_class = require_property("driver_class")?;
    if !known_classes.contains(&driver_class) {
        return Err(DorisError::not_implemented(format_args!(
            "the driver class {driver_class}"
        )));
    }
    let settings = JdbcSettings {
        url,
        user: find_property("user").unwrap_or_default().to_owned(),
        password: find_property("password").unwrap_or_default().to_owned(),
    };
    if find_property("test_connection") != Some("false") {
        let connection = run_to_completion(async { JdbcConnection::open(&settings).await?.close().await });
        connection.map_err(|error| doris_error!("Test FE Connection to JDBC Failed: {error}"))?;
    }
    let refresh_seconds = find_property("metadata_refresh_interval_sec")
        .map(str::parse)
        .transpose();
    let refresh_seconds =
        refresh_seconds.map_err(|_| doris_error!("Invalid properties: metadata_refresh_interval_sec"))?;
    Ok(JdbcCatalog {
        id,
        settings,
        has_lower_case_names: find_property("lower_case_meta_names") == Some("true"),
        refresh_interval: refresh_seconds.map(Duration::from_secs),
        cached_tables: Mutex::default(),
    })
}

fn check_driver_url(driver_url: &str) -> Outcome<()> {
    let has_scheme = ["file://", "http://", "https://"]
        .iter()
        .any(|scheme| driver_url.starts_with(scheme));
    let is_file_name = driver_url.ends_with(".jar") && !driver_url.contains([':', '/']);
    require!(
        has_scheme || is_file_name,
        "Invalid driver URL format. Supported formats are: file://xxx.jar, http://xxx.jar, https://xxx.jar, or \
         xxx.jar (without prefix)."
    );
    Ok(())
}
