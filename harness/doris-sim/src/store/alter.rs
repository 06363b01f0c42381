//! Column changes: which are allowed, which are light, and the job that carries out the others.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::names::Names;
use super::schema::{Column, SEQUENCE_COL, Schema};
use super::table::{Table, check_aggregation};
use super::{State, Store};
use crate::FaultKind;
use crate::error::{DorisError, Outcome, doris_error, require};
use crate::sql::{ColumnChange, ColumnSpec, Model, Position};
use crate::value::{Type, time};

/// Doris reports a job FINISHED a moment before the table takes another ALTER.
const NORMAL_AFTER: Duration = Duration::from_millis(50);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cost {
    Light,
    Rewrite,
}

pub struct Job {
    pub id: u64,
    pub table: String,
    pub created: String,
    pub finished: Option<String>,
    pub state: &'static str,
    pub message: String,
}

impl Schema {
    pub fn change_columns(&mut self, changes: Vec<ColumnChange>, names: Names) -> Outcome<Cost> {
        let mut cost = Cost::Light;
        for change in changes {
            cost = cost.max(match change {
                ColumnChange::Add(spec, position) => self.add_column(spec, position, names)?,
                ColumnChange::Modify(spec, position) => self.modify_column(spec, position)?,
                ColumnChange::Drop(name) => self.drop_column(&name)?,
                ColumnChange::Order(order) => self.reorder(&order)?,
                ColumnChange::Comment { column, comment } => {
                    let index = self.index_of(&column)?;
                    self.columns[index].comment = comment;
                    Cost::Light
                }
            });
        }
        require!(!self.keys().is_empty(), "No key column left");
        let keys_lead = self.columns[self.keys().len()..].iter().all(|column| !column.key);
        require!(keys_lead, "Invalid column order. value should be after key");
        Ok(if self.has_light_schema_change() {
            cost
        } else {
            Cost::Rewrite
        })
    }

    pub fn rename_column(&mut self, from: &str, to: String, names: Names) -> Outcome<()> {
        names.check_column(&to)?;
        require!(
            self.has_light_schema_change(),
            "not implemented for table without column unique id, which are created with property 'light_schema_change'."
        );
        require!(self.column(&to).is_none(), "Column name[{to}] is already used");
        let index = self.index_of(from)?;
        require!(
            !self.is_partitioned_by(&self.columns[index]),
            "Renaming partition columns has problems, forbidden in current Doris version"
        );
        if self.sequence_slot == Some(self.columns[index].slot) {
            self.properties.insert(SEQUENCE_COL.into(), to.clone());
        }
        self.columns[index].name = to;
        Ok(())
    }

    fn index_of(&self, name: &str) -> Outcome<usize> {
        self.visible()
            .position(|column| column.is_named(name))
            .ok_or_else(|| doris_error!("Column[{name}] does not exists"))
    }

    fn place(&mut self, column: Column, position: Option<Position>, otherwise: usize) -> Outcome<()> {
        let index = match position {
            None => otherwise,
            Some(Position::First) => 0,
            Some(Position::After(name)) => self.index_of(&name)? + 1,
        };
        self.columns.insert(index, column);
        Ok(())
    }

    fn add_column(&mut self, mut spec: ColumnSpec, position: Option<Position>, names: Names) -> Outcome<Cost> {
        spec.key |= self.model == Model::Aggregate && spec.aggregation.is_none();
        let name = &spec.name;
        names.check_column(name)?;
        require!(
            self.column(name).is_none(),
            "Can not add column which already exists in base table: {name}"
        );
        require!(
            spec.nullable || spec.default.is_some(),
            "Field '{name}' doesn't have a default value"
        );
        let (cost, last) = if spec.key {
            (Cost::Rewrite, self.keys().len())
        } else {
            (Cost::Light, self.visible().count())
        };
        let mut column = Column {
            is_added: true,
            ..Column::new(spec, self.new_slot()?)?
        };
        check_aggregation(self.model, &column)?;
        // A BE stores a NULL default as the text `NULL`, so it cannot distinguish the two for existing rows.
        if column.default_text().as_deref() == Some("NULL") {
            column.backfill = None;
        }
        self.place(column, position, last).map(|()| cost)
    }

    fn drop_column(&mut self, name: &str) -> Outcome<Cost> {
        let column = self.columns.remove(self.index_of(name)?);
        require!(
            !column.key || self.model != Model::Unique,
            "Can not drop key column in Unique data model table"
        );
        if column.key && self.model == Model::Aggregate {
            return Err(DorisError::not_implemented(
                "dropping a key column of an AGGREGATE KEY table",
            ));
        }
        require!(
            !self.hash_slots.contains(&column.slot),
            "Could not drop distribution column: {name}"
        );
        require!(
            !self.is_partitioned_by(&column),
            "Could not drop partition column: {name}"
        );
        require!(
            self.sequence_slot != Some(column.slot),
            "Can not drop sequence mapping column[{name}]"
        );
        self.check_not_in_rollup(&column, "drop")?;
        self.indexes.retain(|index| index.slot != column.slot);
        Ok(if column.key { Cost::Rewrite } else { Cost::Light })
    }

    fn modify_column(&mut self, spec: ColumnSpec, position: Option<Position>) -> Outcome<Cost> {
        let index = self.index_of(&spec.name)?;
        let old = self.columns.remove(index);
        let name = &old.name;
        self.check_not_in_rollup(&old, "modify")?;
        let mut new = Column {
            name: name.clone(),
            ..Column::new(spec, old.slot)?
        };
        check_conversion(old.ty, new.ty)?;
        require!(
            new.key == old.key && new.aggregation == old.aggregation,
            "Can not change aggregation type"
        );
        require!(
            new.nullable || !old.nullable,
            "Can not change from nullable to non-nullable"
        );
        require!(new.default_text() == old.default_text(), "Can not change default value");

        // The first MODIFY of an added merge-on-write value column also changes a flag that no query shows.
        let changes_hidden_flag = self.merges_on_write() && !old.key && old.is_added;
        let is_changed =
            new.ty != old.ty || new.nullable != old.nullable || new.comment != old.comment || changes_hidden_flag;
        require!(
            is_changed || position.is_some(),
            "Nothing is changed. please check your alter stmt."
        );
        require!(
            !is_changed || self.sequence_slot != Some(old.slot),
            "Can not alter sequence column[{name}]"
        );
        let is_light = position.is_none() && matches!((old.ty, new.ty), (Type::Varchar { .. }, Type::Varchar { .. }));
        if is_changed && !is_light {
            require!(
                !self.hash_slots.contains(&old.slot),
                "Can not modify distribution column[{name}]"
            );
            require!(!self.is_partitioned_by(&old), "Can not modify partition column[{name}]");
        }
        new.backfill = old.backfill.as_deref().and_then(|text| new.ty.value_of(text));
        self.place(new, position, index)?;
        Ok(if is_light { Cost::Light } else { Cost::Rewrite })
    }

    fn check_not_in_rollup(&self, column: &Column, action: &str) -> Outcome<()> {
        match self.rollups.iter().find(|rollup| rollup.slots.contains(&column.slot)) {
            Some(rollup) => Err(doris_error!(
                "Can not {action} column contained by mv, mv={}",
                rollup.name
            )),
            None => Ok(()),
        }
    }

    fn reorder(&mut self, order: &[String]) -> Outcome<Cost> {
        require!(
            order.len() == self.visible().count(),
            "Reorder stmt should contains all columns"
        );
        for (place, name) in order.iter().enumerate() {
            let index = self.index_of(name)?;
            require!(index >= place, "Reduplicative column[{name}]");
            self.columns.swap(place, index);
        }
        Ok(Cost::Rewrite)
    }
}

fn check_conversion(from: Type, to: Type) -> Outcome<()> {
    use Type::{Char, Date, DateTime, Decimal, Double, Float, Integer, Json, String, Varchar};
    if let (Some(old), Some(new)) = (from.length(), to.length()) {
        require!(new >= old, "Cannot shorten string length");
    }
    if let (Some(needed_length), Varchar { bytes }) = (get_printed_length(from), to) {
        require!(
            bytes as usize >= needed_length,
            "Can not change from wider type {from} to narrower type {to}"
        );
    }
    let allowed = match (from, to) {
        (Integer { bits: old }, Integer { bits: new }) => new >= old,
        (Integer { .. }, Float | Double)
        | (Float, Double)
        | (Integer { .. } | Float | Double | Decimal { .. }, Varchar { .. } | String)
        | (Decimal { .. }, Decimal { .. })
        | (Char { .. } | Varchar { .. }, Integer { .. } | Float | Double | String | Varchar { .. })
        | (Varchar { .. }, Date)
        | (Char { .. }, Char { .. })
        | (Varchar { .. } | String, Json)
        | (Json, Varchar { .. } | String)
        | (Date | DateTime { .. }, Date | DateTime { .. }) => true,
        _ => from == to,
    };
    require!(
        allowed,
        "Can not change {} to {}",
        from.name().to_uppercase(),
        to.name().to_uppercase()
    );
    Ok(())
}

/// The VARCHAR length that Doris demands for the values of a numeric type.
fn get_printed_length(ty: Type) -> Option<usize> {
    match ty {
        Type::Integer { bits } => Some((i128::MIN >> (128 - bits)).to_string().len()),
        Type::Decimal { precision, .. } => Some(usize::from(precision) + 2),
        Type::Float => Some(24),
        Type::Double => Some(32),
        _ => None,
    }
}

impl Store {
    pub(super) fn start_job(
        self: &Arc<Self>,
        state: &mut State,
        (database_name, name): (&str, &str),
        table: Arc<Table>,
        schema: Schema,
        cost: Cost,
    ) -> Outcome<()> {
        let database = state.catalog.database(database_name)?;
        let id = self.next_id();
        let message = String::new();
        let job = Job {
            id,
            table: name.to_owned(),
            created: time::now_ms(),
            finished: None,
            state: "PENDING",
            message,
        };
        if cost == Cost::Light {
            table.set_schema(schema);
            database.jobs.push(Job {
                state: "FINISHED",
                finished: Some(time::now_ms()),
                ..job
            });
        } else {
            database.entry_by_id(table.id)?.altering = true;
            database.jobs.push(job);
            let store = Arc::clone(self);
            let database = database_name.to_owned();
            thread::spawn(move || store.run_job(&database, id, &table, schema));
        }
        Ok(())
    }

    /// Fails only if the table or its database is dropped meanwhile.
    fn run_job(&self, database: &str, id: u64, table: &Table, schema: Schema) -> Outcome<()> {
        let update = |change: &dyn Fn(&mut Job)| {
            self.state()
                .catalog
                .database(database)
                .map(|found| found.jobs.iter_mut().filter(|job| job.id == id).for_each(change))
        };
        let half = Duration::from_millis(self.limits.schema_change_ms) / 2;
        thread::sleep(half);
        update(&|job| job.state = "WAITING_TXN")?;
        let watershed = self.next_id();
        while self
            .state()
            .catalog
            .database(database)?
            .transactions
            .open()
            .any(|(txn, open)| *txn < watershed && open.table == table.id)
        {
            thread::sleep(POLL_INTERVAL);
        }
        update(&|job| job.state = "RUNNING")?;
        thread::sleep(half);
        self.state().faults.fire(FaultKind::SchemaChangeHeld);
        while self.state().faults.is_on(FaultKind::SchemaChangeHeld) {
            thread::sleep(POLL_INTERVAL);
        }
        let outcome = table.rewrite(schema);
        update(&|job| {
            job.finished = Some(time::now_ms());
            (job.state, job.message) = match &outcome {
                Ok(()) => ("FINISHED", String::new()),
                Err(error) => ("CANCELLED", error.detailed()),
            };
        })?;
        thread::sleep(NORMAL_AFTER);
        self.state().catalog.database(database)?.entry_by_id(table.id)?.altering = false;
        Ok(())
    }
}
