//! Runs an INSERT whose rows come from a JDBC catalog. It is one transaction.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use super::catalogs::JdbcCatalog;
use super::insert_select_statement::{InsertSelect, Relation, SelectItem};
use super::jdbc::{JdbcColumn, JdbcConnection, Values};
use super::run_to_completion;
use crate::error::{DorisError, Outcome, doris_error, require};
use crate::sql::{Alteration, Definition, Expression, LoadColumn, Privilege, Scope, TableBody, TableName};
use crate::store::Store;
use crate::store::expression::{Node, is_true};
use crate::store::input::{Builder, InputKind, LoadOptions, Parsed, Plan};
use crate::store::load::LoadRequest;
use crate::store::query::{Command, Reply, Session};
use crate::store::transactions::LoadSource;
use crate::value::time;

/// A statement whose expressions are bound to the source's columns.
struct BoundSelect {
    source_query: String,
    /// Of the result of `source_query`.
    source_columns: Vec<JdbcColumn>,
    /// One for each field of the plan.
    outputs: Vec<Node>,
    filter: Option<Node>,
}

impl Command for InsertSelect {
    fn execute(self: Box<Self>, store: &Arc<Store>, session: &Session) -> Outcome<Reply> {
        let (database, table) = session.resolve(&self.target)?;
        let catalog = self.authorize(store, session)?;
        if !self.overwrites {
            return self.load_table(store, session, &catalog, table);
        }

        // Doris fills temporary partitions, and then replaces the table's own with them.
        let temporary_table = TableName {
            database: Some(database.to_owned()),
            table: format!("insert_overwrite_{}", store.next_id()),
        };
        let creation = Definition::CreateTable {
            name: temporary_table.clone(),
            if_not_exists: false,
            body: TableBody::Like {
                model: self.target.clone(),
                includes_rollups: true,
            },
        };
        store.define(creation, session)?;
        let replacement = Alteration::Replace {
            with: temporary_table.table.clone(),
            swap: true,
        };
        let outcome = self.load_table(store, session, &catalog, &temporary_table.table);
        let outcome = outcome.and_then(|reply| {
            store.define(Definition::AlterTable(self.target.clone(), replacement), session)?;
            Ok(reply)
        });
        let removal = Definition::DropTable {
            name: temporary_table,
            if_exists: true,
            force: true,
        };
        store.define(removal, session)?;
        outcome
    }
}

impl InsertSelect {
    fn authorize(&self, store: &Store, session: &Session) -> Outcome<Arc<JdbcCatalog>> {
        let (database, table) = session.resolve(&self.target)?;
        let name = &self.catalog_name;
        let state = store.state();
        let table_scope = Scope::Table(database.to_owned(), table.to_owned());
        let accounts = &state.accounts;
        accounts.require_privilege(&session.user, Privilege::Load, &table_scope)?;
        let catalog = state.jdbc_catalogs.get(name).ok_or_else(|| match self.relation {
            Relation::Table { .. } => doris_error!("Catalog {name} does not exist."),
            Relation::Query(_) => doris_error!("Catalog not found: {name}"),
        })?;
        accounts.require_privilege(&session.user, Privilege::Select, &Scope::ExternalCatalog(name.clone()))?;
        Ok(Arc::clone(catalog))
    }

    fn load_table(&self, store: &Store, session: &Session, catalog: &JdbcCatalog, table: &str) -> Outcome<Reply> {
        let (database, _) = session.resolve(&self.target)?;
        let options = self.build_options(session)?;
        let timeout = Duration::from_secs(parse_variable(session, "insert_timeout")?);
        let default_label = || format!("label_{}", uuid::Uuid::new_v4().simple());
        let label = self.label.clone().unwrap_or_else(default_label);
        let transaction = store.begin_transaction(LoadRequest {
            database,
            table,
            label: &label,
            source: LoadSource::InsertStreaming,
            coordinator: None,
            timeout,
            options: &options,
        })?;

        let parsed = run_to_completion(async {
            let reading = tokio::time::timeout(timeout, self.read_source(catalog, &transaction.plan));
            reading.await.map_err(|_| doris_error!("[CANCELLED]insert timeout"))?
        });
        let parsed = parsed.inspect_err(|error| transaction.abort(&mut store.state(), &error.0))?;
        let affected_rows = parsed.count_loaded();
        transaction.finish(store, parsed)?;
        Ok(Reply::Done {
            affected_rows,
            info: format!(
                "{{'label':'{label}', 'status':'VISIBLE', 'txnId':'{}'}}",
                transaction.id
            ),
        })
    }

    fn build_options(&self, session: &Session) -> Outcome<LoadOptions> {
        let zone_name = session.variable("time_zone")?;
        let max_filter_ratio = if session.is_on("enable_insert_strict") {
            0.0
        } else {
            parse_variable(session, "insert_max_filter_ratio")?
        };
        let column_names = self.column_names.iter().flatten().cloned();
        Ok(LoadOptions {
            input: InputKind::Sql,
            columns: column_names.map(LoadColumn::Field).collect(),
            strict: true,
            max_filter_ratio,
            zone: time::zone(zone_name).ok_or_else(|| doris_error!("Unknown or incorrect time zone: '{zone_name}'"))?,
            ..LoadOptions::default()
        })
    }

    async fn read_source(&self, catalog: &JdbcCatalog, plan: &Plan) -> Outcome<Parsed> {
        let mut connection = JdbcConnection::open(&catalog.settings).await?;
        let select = self.bind(&mut connection, catalog, plan).await?;
        let mut rows = Builder::new(plan);
        let mut add_row = |values: Values| {
            let evaluate = |node: &Node| node.evaluate(&|index| values[index].as_deref());
            let filter_value = select.filter.as_ref().map(evaluate).transpose()?;
            if filter_value.is_none_or(|value| is_true(&value)) {
                let outputs: Values = select.outputs.iter().map(evaluate).collect::<Outcome<_>>()?;
                rows.add_values(outputs.iter().map(Option::as_deref));
            }
            Ok(())
        };
        connection
            .read_rows(&select.source_query, &select.source_columns, &mut add_row)
            .await?;
        connection.close().await?;
        Ok(rows.finish())
    }

    async fn bind(&self, connection: &mut JdbcConnection, catalog: &JdbcCatalog, plan: &Plan) -> Outcome<BoundSelect> {
        let (database, table) = match &self.relation {
            Relation::Table { database, table } => (database, table),
            Relation::Query(query) => {
                let source_columns = connection.describe_query(query).await?;
                let names = list_names(&source_columns);
                let (outputs, filter) = self.bind_expressions(plan, &names, &|name| {
                    let index = find_column(&source_columns, name)?;
                    build_field(index, &source_columns[index])
                })?;
                return Ok(BoundSelect {
                    source_query: query.clone(),
                    source_columns,
                    outputs,
                    filter,
                });
            }
        };

        let table_columns = connection.describe_table(database, table).await;
        let is_lower_case = [database, table].iter().all(|name| name.to_lowercase() == **name);
        if catalog.has_lower_case_names && (table_columns.is_err() || !is_lower_case) {
            return Err(DorisError::not_implemented(format_args!(
                "finding {database}.{table} under another letter case"
            )));
        }
        let mut table_columns = table_columns?;
        let cached_names = catalog.cache_column_names(database, table, list_names(&table_columns));
        table_columns.retain(|column| cached_names.contains(&column.name));
        // Doris asks the source only for the columns that the statement uses.
        let used_columns = RefCell::new(Vec::new());
        let (outputs, filter) = self.bind_expressions(plan, &cached_names, &|name| {
            let column = &table_columns[find_column(&table_columns, name)?];
            let mut used_columns = used_columns.borrow_mut();
            used_columns.push(column.clone());
            build_field(used_columns.len() - 1, column)
        })?;
        let source_columns: Vec<JdbcColumn> = used_columns.into_inner();
        Ok(BoundSelect {
            source_query: connection.format_select(&source_columns, database, table),
            source_columns,
            outputs,
            filter,
        })
    }

    /// Returns the outputs and the filter. `star_names` are the columns for which `*` stands.
    fn bind_expressions(
        &self,
        plan: &Plan,
        star_names: &[String],
        resolve: &dyn Fn(&str) -> Outcome<Node>,
    ) -> Outcome<(Vec<Node>, Option<Node>)> {
        let zone = &plan.zone;
        let mut expressions = Vec::new();
        for item in &self.items {
            match item {
                SelectItem::Star => expressions.extend(star_names.iter().cloned().map(Expression::Column)),
                SelectItem::Expression(expression) => expressions.push(expression.clone()),
            }
        }
        require!(
            expressions.len() == plan.fields.len(),
            "insert into cols should be corresponding to the query output"
        );
        let mut outputs = Vec::new();
        for (expression, field) in expressions.iter().zip(&plan.fields) {
            // The cast makes an invalid value NULL, and cuts a long string, before the load can reject either.
            let target_type = plan.schema.expect_column(field)?.ty;
            outputs.push(Node::bind(expression, zone, resolve)?.cast(target_type, zone)?);
        }
        let filter = self.filter.as_ref().map(|filter| Node::bind(filter, zone, resolve));
        Ok((outputs, filter.transpose()?))
    }
}

fn list_names(columns: &[JdbcColumn]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}

fn find_column(columns: &[JdbcColumn], name: &str) -> Outcome<usize> {
    let index = columns.iter().position(|column| column.name.eq_ignore_ascii_case(name));
    index.ok_or_else(|| doris_error!("Unknown column '{name}' in 'table list'"))
}

fn build_field(index: usize, column: &JdbcColumn) -> Outcome<Node> {
    let mut field = Node::from_field(index);
    field.ty = column.get_doris_type()?;
    Ok(field)
}

fn parse_variable<T: std::str::FromStr>(session: &Session, name: &str) -> Outcome<T> {
    let text = session.variable(name)?;
    text.parse()
        .map_err(|_| doris_error!("Variable '{name}' can't be set to the value of '{text}'"))
}
