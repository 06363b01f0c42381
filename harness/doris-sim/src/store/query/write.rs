//! INSERT, UPDATE and DELETE. Each is a strict load of the rows that it makes.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use super::select::Relation;
use crate::error::{DorisError, Outcome, require};
use crate::sql::{Condition, Literal, Model, Write};
use crate::store::Store;
use crate::store::input::{Builder, Plan};
use crate::store::load::Opening;
use crate::store::predicate::Predicate;
use crate::store::schema::DELETE_SIGN;
use crate::store::table::{Content, Load, View};
use crate::store::transactions::{End, LoadSource};
use crate::value::row::{Batch, Splitter};

impl Store {
    pub(super) fn write(&self, (database, table): (&str, &str), write: Write) -> Outcome<u64> {
        let view = self.view(database, table)?;
        let deletes = matches!(write, Write::Delete { .. });
        let (plan, batch) = match write {
            Write::Insert { columns, rows } => self.inserted(&view, columns, &rows)?,
            Write::Update { assignments, filter } => self.updated(view, &assignments, &filter)?,
            Write::Delete { filter } => {
                self.updated(view, &[(DELETE_SIGN.into(), Literal::Number("1".into()))], &filter)?
            }
        };
        let rows = batch.rows().count() as u64;
        let bytes = batch.0.len() as u64;
        let load = Load {
            plan: Arc::new(plan),
            content: Content::Parsed(batch),
            rows,
            bytes,
        };
        let mut state = self.at_master()?;
        let entry = state.catalog.entry(database, table)?;
        require!(
            !deletes || !entry.altering,
            "Can't do partial update when table is doing schema change."
        );
        let label = format!("label_{}", uuid::Uuid::new_v4().simple()).into();
        let opening = Opening {
            database,
            table: entry.table.id,
            label,
            source: LoadSource::InsertStreaming,
            coordinator: None,
            timeout: Duration::from_secs(60),
        };
        let txn = self.open_txn(&mut state, opening)?;
        let publication = state.commit(database, txn, load, Duration::ZERO);
        if let Err(error) = &publication {
            state.catalog.database(database)?.transactions.end(
                txn,
                End::Aborted {
                    reason: error.to_string(),
                },
            );
        }
        drop(state);
        publication?.publish()?;
        Ok(rows)
    }

    fn inserted(&self, view: &View, columns: Option<Vec<String>>, rows: &[Vec<Literal>]) -> Outcome<(Plan, Batch)> {
        let columns = columns.unwrap_or_else(|| view.schema.visible().map(|column| column.name.clone()).collect());
        columns
            .iter()
            .try_for_each(|name| view.schema.expect_column(name).map(drop))?;
        let plan = Plan::for_sql(Arc::clone(&view.schema), columns, self.limits.max_string_bytes)?;
        let mut builder = Builder::new(&plan);
        for row in rows {
            require!(row.len() == plan.fields.len(), "Column count doesn't match value count");
            builder.add_values(row.iter().map(|value| value.text().map(str::as_bytes)));
        }
        let batch = builder.finish().accepted(&plan)?;
        Ok((plan, batch))
    }

    fn updated(&self, view: View, assignments: &[(String, Literal)], filter: &Condition) -> Outcome<(Plan, Batch)> {
        let schema = Arc::clone(&view.schema);
        if schema.model != Model::Unique {
            return Err(DorisError::not_implemented(
                "UPDATE or DELETE on a table without a UNIQUE KEY",
            ));
        }
        for (name, _) in assignments {
            require!(
                !schema.expect_column(name)?.key,
                "Only value columns of unique table could be updated"
            );
        }
        let names = schema.columns.iter().map(|column| column.name.clone()).collect();
        let plan = Plan::for_sql(Arc::clone(&schema), names, self.limits.max_string_bytes)?;
        let mut builder = Builder::new(&plan);
        let mut splitter = Splitter::default();
        let filter = Predicate::bind(filter, &schema.columns)?;
        Relation::Table {
            view,
            with_tombstones: false,
        }
        .scan(&filter, false, &mut |bytes| {
            let row = splitter.split(bytes);
            builder.add_values(schema.columns.iter().map(|column| {
                let assigned = assignments.iter().find(|(name, _)| column.is_named(name));
                assigned.map_or(column.read(row), |(_, value)| value.text().map(str::as_bytes))
            }));
            Ok(ControlFlow::Continue(()))
        })?;
        let batch = builder.finish().accepted(&plan)?;
        Ok((plan, batch))
    }
}
