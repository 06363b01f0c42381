//! The run's own databases at the source, and the scenario's SQL in them.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use cdcbench_checker::TableName;
use tokio::sync::watch;

use super::confinement::{OutsideTables, check_current_database, format_denial_advice};
use super::source_accounts::SourceAccounts;
use super::source_tables::{can_name_tables, guess_table_names};
use super::target::Target;
use crate::database::SchemaLayout;
use crate::engine::script::Statement;
use crate::engine::{Engine, Session, SqlError};
use crate::env::{Environment, OwnAccounts};
use crate::input::BadInput;
use crate::introspect::list_run_tables;
use crate::model::Contract;
use crate::model::Namespace;
use crate::observe::SourceWatch;
use crate::scenario::{Action, Scenario, Sql, SqlStep};
use crate::stages::{Publication, SourceRequirements};
use crate::workload::{SourceDatabase, Workload};

/// After a statement that starts with one of these, other sessions may see a new table.
const TABLE_CREATING_KEYWORDS: [&str; 5] = ["create", "commit", "end", "do", "call"];

pub struct Source {
    pub namespace: Namespace,
    /// One for each source server.
    pub accounts: Vec<SourceAccounts>,
    pub target: Target,
    /// `None` until the pipeline is about to start.
    contract: Option<watch::Receiver<Contract>>,
    /// The first is where SQL runs unless told otherwise.
    places: Vec<SourceDatabase>,
    env: Arc<Environment>,
    engine: Engine,
    needs: SourceRequirements,
    publication: Option<Publication>,
    source_watch: Arc<SourceWatch>,
    /// By place and the scenario's name for the connection.
    sessions: HashMap<(String, Option<String>), Session>,
}

impl Source {
    /// `name` is the run's own.
    pub async fn create(
        env: &Arc<Environment>,
        name: &str,
        namespace: &Namespace,
        needs: SourceRequirements,
        source_watch: &Arc<SourceWatch>,
    ) -> Result<Self> {
        let mut accounts = Vec::new();
        for (server, own_accounts) in env.sources().iter().zip(env.get_account_policy().sources) {
            accounts.push(SourceAccounts::create(server, own_accounts, name, namespace).await?);
        }
        Ok(Self {
            namespace: namespace.clone(),
            accounts,
            target: Target::create(env, name, namespace)
                .await
                .context("cannot create the run's accounts in the target")?,
            contract: None,
            places: Vec::new(),
            env: env.clone(),
            engine: env.source().engine,
            needs,
            publication: None,
            source_watch: source_watch.clone(),
            sessions: HashMap::new(),
        })
    }

    /// Call it before any table is created.
    pub async fn create_publication(&mut self, publication: Publication) -> Result<()> {
        let Some(sql) = self.engine.get_dialect().publication else {
            return Ok(());
        };
        let creation = (sql.format_creation)(Publication::NAME, publication.publishes_via_root);
        for server in self.env.sources() {
            let mut session = server.connect(Some(&self.namespace.main_database())).await?;
            session.execute(&creation).await?;
        }
        self.publication = Some(publication);
        Ok(())
    }

    /// Creates every database with its tables and their rows, and runs the scenario's `setup`.
    pub async fn set_up(&mut self, scenario: &Scenario, workload: &mut Workload) -> Result<()> {
        let mut added = Vec::new();
        for name in self.namespace.databases.clone() {
            added.push(self.add_place(&name).await?);
        }
        self.populate(scenario, workload, &added).await
    }

    pub async fn add_shard(&mut self, scenario: &Scenario, workload: &mut Workload) -> Result<()> {
        let place = self.add_place(&Scenario::shard_name(self.places.len() as u32)).await?;
        let mut tables = list_run_tables(&self.env.source(), &self.namespace).await?;
        tables.retain(|table| table.schema == self.places[0].actual);
        self.grant_targets_of(
            tables
                .iter()
                .map(|table| TableName::new(&place.actual, &table.name))
                .collect(),
        )
        .await?;
        self.populate(scenario, workload, &[place]).await
    }

    async fn add_place(&mut self, name: &str) -> Result<SourceDatabase> {
        let plain = if self.namespace.declared { name } else { "" }.to_owned();
        let layout = self.engine.get_dialect().schema_layout;
        let actual = match layout {
            SchemaLayout::Nested { default_schema, .. } if plain.is_empty() => default_schema.to_owned(),
            SchemaLayout::Nested { .. } => plain.clone(),
            SchemaLayout::Flat => format!("{}{name}", self.namespace.prefix),
        };
        let place = SourceDatabase {
            plain,
            actual,
            server: self.places.len() % self.accounts.len(),
        };
        match layout {
            SchemaLayout::Nested { default_schema, .. } if place.actual == default_schema => {}
            SchemaLayout::Nested { .. } => {
                let sql = format!("CREATE SCHEMA {}", self.engine.quote(&place.actual));
                self.connect(&place).await?.execute(&sql).await?;
            }
            SchemaLayout::Flat => {
                let server = &self.env.sources()[place.server];
                self.accounts[place.server]
                    .create_database(server, &place.actual)
                    .await?;
            }
        }
        self.places.push(place.clone());
        Ok(place)
    }

    /// Presets come first and are filled at once, so that `setup` can build on them.
    async fn populate(
        &mut self,
        scenario: &Scenario,
        workload: &mut Workload,
        places: &[SourceDatabase],
    ) -> Result<()> {
        let first = self.places[0].plain.clone();
        let belongs = |database: &Option<String>, place: &SourceDatabase| match database {
            Some(database) => *database == place.plain,
            None => scenario.shards.is_some() || place.plain == first,
        };
        let tables = |place: &SourceDatabase, preset: bool| -> Vec<_> {
            scenario
                .tables
                .iter()
                .filter(|table| belongs(&table.database, place) && table.preset.is_some() == preset)
                .collect()
        };
        for place in places {
            let definitions = Workload::definitions(&tables(place, true), self.engine);
            let session = self.session(place, &None).await?;
            for definition in definitions {
                session.execute(&definition).await.with_context(|| definition.clone())?;
            }
            self.meet_needs(place).await?;
            workload.fill(&tables(place, true), place, &Arc::default()).await?;
        }
        self.source_watch.begin_sql().await;
        for step in &scenario.setup {
            match &step.action {
                Action::Sql(step) => {
                    for place in places.iter().filter(|place| belongs(&step.database, place)) {
                        self.run_in(place, step, async |_| {}).await?;
                    }
                }
                Action::TargetSql(sql) if places[0].plain == first => self.run_on_target(sql).await?,
                _ => {}
            }
        }
        self.source_watch.observe_sql().await;
        for place in places {
            workload.fill(&tables(place, false), place, &Arc::default()).await?;
        }
        self.source_watch.end_sql().await;
        Ok(())
    }

    /// A new session that runs SQL in the first database, as its owner.
    pub async fn open(&self) -> Result<Session, SqlError> {
        self.connect(&self.places[0]).await
    }

    async fn connect(&self, place: &SourceDatabase) -> Result<Session, SqlError> {
        let accounts = &self.accounts[place.server];
        let mut server = self.env.sources().swap_remove(place.server);
        if let Some(account) = &accounts.script {
            server.account = account.clone();
        }
        let SchemaLayout::Nested {
            format_schema_selection,
            ..
        } = self.engine.get_dialect().schema_layout
        else {
            return server.connect(Some(&place.actual)).await;
        };
        let mut session = server.connect(Some(&self.namespace.main_database())).await?;
        let owner = self.engine.quote(&accounts.get_owner().user);
        let schema = self.engine.quote(&place.actual);
        session.execute(&format_schema_selection(&owner, &schema)).await?;
        Ok(session)
    }

    async fn session(&mut self, place: &SourceDatabase, connection: &Option<String>) -> Result<&mut Session, SqlError> {
        let key = (place.plain.clone(), connection.clone());
        // A fault may have ended it since the last step. A ping leaves its transaction and variables as they are.
        let mut session = self.sessions.remove(&key);
        if let Some(open) = &mut session
            && !open.is_alive().await
        {
            session = None;
        }
        let session = match session {
            Some(session) => session,
            None => self.connect(place).await?,
        };
        Ok(self.sessions.entry(key).or_insert(session))
    }

    /// Runs a step's statements, calling `after` when each has ended.
    pub async fn run(&mut self, step: &SqlStep, after: impl AsyncFnMut(&Statement)) -> Result<()> {
        let wanted = step.database.as_ref().unwrap_or(&self.places[0].plain);
        let unknown = || BadInput::unknown("database", wanted, self.places.iter().map(|place| place.plain.as_str()));
        let place = self
            .places
            .iter()
            .find(|place| place.plain == *wanted)
            .ok_or_else(unknown)?
            .clone();
        self.run_in(&place, step, after).await
    }

    async fn run_in(
        &mut self,
        place: &SourceDatabase,
        step: &SqlStep,
        mut after: impl AsyncFnMut(&Statement),
    ) -> Result<()> {
        let key = (place.plain.clone(), step.connection.clone());
        self.session(place, &step.connection).await?;
        let statements = step.sql.statements(self.engine)?;
        let outside_tables = self.snapshot_outside_tables(place, &statements).await;
        for statement in &statements {
            let mut session = self.sessions.remove(&key).context("the session was just opened")?;
            self.execute_at_source(&mut session, place, &step.sql, statement)
                .await?;
            self.sessions.insert(key.clone(), session);
            after(statement).await;
        }
        self.check_outside_tables(outside_tables, &step.sql, &statements).await
    }

    /// On a server that is not disposable, grants confine the SQL, and other clients may create tables at any time.
    async fn snapshot_outside_tables(&self, place: &SourceDatabase, statements: &[Statement]) -> Option<OutsideTables> {
        if !self.env.get_account_policy().is_disposable {
            return None;
        }
        OutsideTables::take_snapshot(self.env.sources().swap_remove(place.server), statements).await
    }

    async fn check_outside_tables(
        &self,
        snapshot: Option<OutsideTables>,
        sql: &Sql,
        statements: &[Statement],
    ) -> Result<()> {
        let (Some(snapshot), Some(first)) = (snapshot, statements.first()) else {
            return Ok(());
        };
        snapshot.check_unchanged(&sql.place(self.engine, first.line)).await
    }

    /// Gives new tables what the pipeline under test asks of them, as its operator would.
    async fn meet_needs(&self, place: &SourceDatabase) -> Result<()> {
        if self.needs.full_replica_identity
            && let Some(sql) = self.engine.get_dialect().log_whole_old_rows
        {
            self.connect(place).await?.execute(sql).await?;
        }
        if let Some((publication, sql)) = self.publication.zip(self.engine.get_dialect().publication) {
            let extension = (sql.format_extension)(Publication::NAME, publication.publishes_via_root);
            self.connect(place).await?.execute(&extension).await?;
        }
        Ok(())
    }

    /// Runs `sql` in a session from [`Self::open`].
    pub async fn run_alongside(&self, session: &mut Session, sql: &Sql) -> Result<()> {
        let statements = sql.statements(self.engine)?;
        let outside_tables = self.snapshot_outside_tables(&self.places[0], &statements).await;
        for statement in &statements {
            self.execute_at_source(session, &self.places[0], sql, statement).await?;
        }
        self.check_outside_tables(outside_tables, sql, &statements).await
    }

    pub async fn run_on_target(&self, sql: &Sql) -> Result<()> {
        let mut session = self.target.open_script_session().await?;
        // The file's Doris account is required to have write privileges on every database.
        let can_disposable_help = self.env.get_account_policy().target == OwnAccounts::All;
        for statement in sql.statements_in(self.engine, session.engine())? {
            if let Err(error) = execute(&mut session, &statement).await {
                return Err(self.explain_failure(&error, sql, &statement, can_disposable_help));
            }
        }
        Ok(())
    }

    async fn execute_at_source(
        &self,
        session: &mut Session,
        place: &SourceDatabase,
        sql: &Sql,
        statement: &Statement,
    ) -> Result<()> {
        let may_need_grants = self.contract.is_some() && can_name_tables(statement);
        if may_need_grants {
            self.grant_targets_of(guess_table_names(statement, self.engine, &place.actual))
                .await?;
        }
        if let Err(error) = execute(session, statement).await {
            let can_disposable_help = error.is_denial() && self.would_disposable_use_administrator(place).await;
            return Err(self.explain_failure(&error, sql, statement, can_disposable_help));
        }
        check_current_database(session, statement, &self.namespace.prefix)
            .await
            .with_context(|| sql.place(self.engine, statement.line))?;
        // Only the catalog has the names that a statement computed. A fault may have just taken the server down.
        if may_need_grants && let Ok(tables) = list_run_tables(&self.env.sources()[place.server], &self.namespace).await
        {
            self.grant_targets_of(tables).await?;
        }
        if TABLE_CREATING_KEYWORDS.iter().any(|word| statement.starts_with(word)) {
            self.meet_needs(place).await?;
        }
        Ok(())
    }

    /// Whether `disposable: true` would replace the run's script account with an administrator.
    async fn would_disposable_use_administrator(&self, place: &SourceDatabase) -> bool {
        if self.accounts[place.server].script.is_none() {
            return false;
        }
        let Ok(mut session) = self.env.sources()[place.server].connect(None).await else {
            return false;
        };
        session.is_administrator().await.unwrap_or(false)
    }

    /// The statement's start is enough to find it by, and leaves out any password further on.
    fn explain_failure(
        &self,
        error: &SqlError,
        sql: &Sql,
        statement: &Statement,
        can_disposable_help: bool,
    ) -> anyhow::Error {
        let location = sql.place(self.engine, statement.line);
        let opening = Vec::from_iter(statement.sql.split_whitespace().take(3)).join(" ");
        let failure = format!("{location}: `{opening} ...` failed: {error}");
        // On servers that the run started, an administrator was denied, so no advice about grants applies.
        if !error.is_denial() || !self.env.is_users() {
            return anyhow!(failure);
        }
        anyhow!("{failure}; {}", format_denial_advice(error, can_disposable_help))
    }

    /// From now on, keeps the pipeline granted the Doris databases to which `contract` routes the source's tables.
    pub async fn follow_contract(&mut self, contract: watch::Receiver<Contract>) -> Result<()> {
        self.contract = Some(contract);
        self.grant_target_databases().await
    }

    /// Call it when the contract has changed.
    pub async fn grant_target_databases(&self) -> Result<()> {
        for server in self.env.sources() {
            self.grant_targets_of(list_run_tables(&server, &self.namespace).await?)
                .await?;
        }
        Ok(())
    }

    async fn grant_targets_of(&self, tables: Vec<TableName>) -> Result<()> {
        let Some(contract) = &self.contract else { return Ok(()) };
        let plan = contract.borrow().plan.clone();
        let landings = tables.iter().flat_map(|table| plan.list_mappings(table));
        let databases = landings.map(|landing| landing.target.schema).collect();
        self.target.grant_databases(databases).await
    }
}

async fn execute(session: &mut Session, statement: &Statement) -> Result<(), SqlError> {
    let changes_rows = ["insert", "update", "delete", "replace"]
        .iter()
        .any(|keyword| statement.starts_with(keyword));
    match &statement.copy_data {
        Some(rows) => session.copy_in(&statement.sql, rows.clone().into()).await,
        // It races the generator and other `alongside` statements.
        None if changes_rows => session.execute_with_deadlock_retry(&statement.sql).await,
        None => session.execute(&statement.sql).await,
    }
}
