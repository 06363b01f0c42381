//! What a Doris table needs so that it can take a source table's rows. No I/O.

mod create;

pub use self::create::{create_database, create_table};
use super::layout::same_name;
use super::{Action, DorisColumn, Layout, Ownership, OwnershipProof, RemovalGuard, format_default, sql};
use crate::config::{Behavior, ChangeKind, SchemaChanges};
use crate::model::{CauseKind, Column, Error, Fill, Result, TableName, TableSchema};

/// Whether a change of this kind is made in Doris. Under the `exception` behaviour it is a stop.
pub fn permits(policy: &SchemaChanges, kind: ChangeKind, table: &TableName) -> Result<bool> {
    if policy.includes(kind) && policy.behavior == Behavior::Exception {
        let cause = format!("its schema changed ({kind:?}), and `schema.change.behavior` is `exception`");
        return Err(Error::table(
            table,
            CauseKind::UnsupportedSchema,
            cause,
            "choose another behaviour, or exclude this kind of change",
        ));
    }
    Ok(!policy.skips(kind))
}

/// Whether the two differ only in what matters to the source alone.
pub fn same_shape(a: &TableSchema, b: &TableSchema) -> bool {
    let same = |(a, b): (&Column, &Column)| (a.id, &a.name, a.kind) == (b.id, &b.name, b.kind);
    (a.lineage, &a.key, a.columns.len()) == (b.lineage, &b.key, b.columns.len())
        && a.columns.iter().zip(&b.columns).all(same)
}

/// A table that has replaced another has no column ids in common with it.
fn is_same_column(old_schema: &TableSchema, old: &Column, new_schema: &TableSchema, new: &Column) -> bool {
    if old_schema.lineage == new_schema.lineage {
        old.id == new.id
    } else {
        same_name(&old.name, &new.name)
    }
}

/// The column of `old_schema` that has become `new`.
pub fn find_predecessor<'a>(old_schema: &'a TableSchema, new_schema: &TableSchema, new: &Column) -> Option<&'a Column> {
    old_schema
        .columns
        .iter()
        .find(|old| is_same_column(old_schema, old, new_schema, new))
}

/// The column of `new_schema` that `old` has become.
pub fn find_successor<'a>(old_schema: &TableSchema, old: &Column, new_schema: &'a TableSchema) -> Option<&'a Column> {
    new_schema
        .columns
        .iter()
        .find(|new| is_same_column(old_schema, old, new_schema, new))
}

#[derive(Debug, PartialEq, Eq)]
pub enum Plan {
    /// `repair` says that the rows already in Doris are wrong afterwards.
    Alter { actions: Vec<Action>, repair: bool },
    /// No statement gets there, for this reason. A new table must be filled, and take the old one's place.
    Rebuild(String),
}

#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// The schema that the Doris table was last made to fit; `None` on first sight.
    pub old: Option<&'a TableSchema>,
    pub new: &'a TableSchema,
    pub guard: RemovalGuard<'a>,
    /// Other source tables feed the same Doris table, so it only grows.
    pub shared: bool,
}

impl Change<'_> {
    pub fn plan(self) -> Result<Plan> {
        let layout = self.guard.layout;
        let repair = self.old.is_some_and(|old| old.lineage != self.new.lineage);
        let mut draft = Draft {
            change: self,
            layout: layout.clone(),
            actions: Vec::new(),
            repair,
            rebuild: None,
        };
        draft.drop_columns()?;
        draft.drop_unfed_columns();
        draft.rename_columns()?;
        if !draft.layout.has_key_of(self.new) {
            let key = sql::names(layout.key());
            return Ok(Plan::Rebuild(format!(
                "the key in Doris is ({key}), which is not the source's"
            )));
        }
        (0..self.new.columns.len()).try_for_each(|index| draft.fit_column(index))?;
        Ok(draft.rebuild.map_or(
            Plan::Alter {
                actions: draft.actions,
                repair: draft.repair,
            },
            Plan::Rebuild,
        ))
    }

    fn is_owned(&self) -> bool {
        self.guard.ownership != Ownership::User
    }

    fn prior(&self, new: &Column) -> Option<&Column> {
        find_predecessor(self.old?, self.new, new)
    }

    fn permits(&self, kind: ChangeKind) -> Result<bool> {
        permits(&self.guard.pipeline.schema_changes, kind, &self.new.name)
    }

    /// For a difference that no schema change caused, which even the `exception` behaviour must put right.
    fn mends(&self, kind: ChangeKind) -> bool {
        self.permits(kind).unwrap_or(true)
    }
}

/// A plan in the making, with the layout as the actions so far leave it.
struct Draft<'a> {
    change: Change<'a>,
    layout: Layout,
    actions: Vec<Action>,
    repair: bool,
    rebuild: Option<String>,
}

impl Draft<'_> {
    fn drop_columns(&mut self) -> Result<()> {
        let change = self.change;
        let Some(old_schema) = change.old else { return Ok(()) };
        for old in &old_schema.columns {
            let is_gone = find_successor(old_schema, old, change.new).is_none();
            if !is_gone || !change.permits(ChangeKind::DropColumn)? || change.shared {
                continue;
            }
            if self.layout.column(&old.name).is_some_and(|column| column.is_key) {
                self.rebuild = Some(format!("key column {} is gone", old.name));
            }
            if let Some(proof) = change.guard.prove_column(&old.name) {
                self.drop_column(&old.name, proof);
            }
        }
        Ok(())
    }

    /// With no earlier schema to compare with, a column of the replicator's own that the source lacks has been dropped.
    fn drop_unfed_columns(&mut self) {
        let Change {
            old,
            new,
            guard,
            shared,
        } = self.change;
        let is_mirror = guard.prove_all_rows().is_ok() && self.change.permits(ChangeKind::DropColumn) == Ok(true);
        if old.is_some() || shared || !is_mirror {
            return;
        }
        for column in guard.layout.columns.iter().filter(|column| !column.is_key) {
            let is_fed = new.columns.iter().any(|fed| same_name(&fed.name, &column.name));
            if !is_fed && let Some(proof) = guard.prove_column(&column.name) {
                self.drop_column(&column.name, proof);
            }
        }
    }

    fn drop_column(&mut self, name: &str, _proof: OwnershipProof) {
        let Some(index) = self.layout.index_of(name) else {
            return;
        };
        let column = self.layout.columns.remove(index);
        self.actions.push(Action::DropColumn(column.name));
    }

    fn rename_columns(&mut self) -> Result<()> {
        let change = self.change;
        let mut blocked = Vec::new();
        for (index, new) in change.new.columns.iter().enumerate() {
            let Some(old) = change.prior(new).filter(|old| !same_name(&old.name, &new.name)) else {
                continue;
            };
            // Rows cannot be loaded without their key, so a key column follows under every behaviour.
            let follows = change.permits(ChangeKind::RenameColumn)? || change.new.key.contains(&index);
            self.repair |= follows && change.shared;
            if !follows || change.shared || self.layout.column(&old.name).is_none() {
                continue;
            }
            let is_free = self.layout.column(&new.name).is_none();
            let stopover = format!("cdcbench_renamed_{}", new.id);
            self.rename_column(&old.name, if is_free { &new.name } else { &stopover });
            blocked.extend((!is_free).then_some((stopover, &new.name)));
        }
        for (stopover, name) in blocked {
            if self.layout.column(name).is_some() {
                let proof = change
                    .guard
                    .prove_column(name)
                    .ok_or_else(|| describe_blocked_rename(change.new, name))?;
                self.drop_column(name, proof);
            }
            self.rename_column(&stopover, name);
        }
        Ok(())
    }

    fn rename_column(&mut self, from: &str, to: &str) {
        let Some(index) = self.layout.index_of(from) else {
            return;
        };
        let from = std::mem::replace(&mut self.layout.columns[index].name, to.to_owned());
        self.actions.push(Action::RenameColumn {
            from,
            to: to.to_owned(),
        });
    }

    fn fit_column(&mut self, index: usize) -> Result<()> {
        let change = self.change;
        let (new, wanted) = (&change.new.columns[index], DorisColumn::of(change.new, index));
        let prior = change.prior(new);
        let is_added = change.old.is_some() && prior.is_none();
        let may_add = if is_added {
            change.permits(ChangeKind::AddColumn)?
        } else {
            change.mends(ChangeKind::AddColumn)
        };
        let Some(present) = self.layout.column(&new.name).cloned() else {
            if may_add {
                self.add_column(new, wanted, prior);
            }
            return Ok(());
        };
        // The column was there first, so nothing says what its old rows hold.
        let may_have_values = present.default.is_some() || change.is_owned() || change.guard.is_own_column(&new.name);
        self.repair |= is_added && may_add && (new.fill != Fill::Null || may_have_values);
        let is_altered = prior.is_some_and(|old| old.kind != new.kind);
        // In a joint table, another pipeline may need the type that the column has.
        let is_new_own_column = change.guard.ownership == Ownership::Pipeline && prior.is_none();
        let kind = ChangeKind::AlterColumnType;
        if if is_altered {
            change.permits(kind)?
        } else {
            change.mends(kind)
        } {
            self.fit_type(present, &wanted, is_altered || is_new_own_column);
        }
        Ok(())
    }

    fn add_column(&mut self, new: &Column, mut column: DorisColumn, prior: Option<&Column>) {
        match (prior, &new.fill) {
            // A rename that is not followed starts an empty column. Otherwise Doris has lost this one.
            (Some(old), _) => self.repair |= same_name(&old.name, &new.name),
            _ if self.change.old.is_none() => {}
            (None, Fill::Null) => {}
            (None, Fill::Constant(value)) if !self.change.shared => {
                column.default = format_default(value, new.kind);
                self.repair |= column.default.is_none();
            }
            (None, _) => self.repair = true,
        }
        self.layout.columns.push(column.clone());
        self.actions.push(Action::AddColumn(column));
    }

    /// `mirror` asks for the source's type, where otherwise any that changes no value will do.
    fn fit_type(&mut self, present: DorisColumn, wanted: &DorisColumn, mirror: bool) {
        let tolerated = present.kind.tolerates(&wanted.kind);
        let kept = self.change.shared || !self.change.is_owned();
        match present.kind.widened(&wanted.kind) {
            Some(kind) if kind == present.kind => {}
            _ if tolerated && !mirror => {}
            Some(kind) if !present.is_key => self.actions.push(Action::ModifyColumn(DorisColumn { kind, ..present })),
            _ if tolerated && self.change.guard.ownership != Ownership::Pipeline => {}
            None if kept && present.kind.merged(&wanted.kind) == present.kind => {}
            _ => {
                let (name, from, to) = (&present.name, &present.kind, &wanted.kind);
                self.rebuild = Some(format!("Doris cannot change column {name} from {from} to {to}"));
            }
        }
    }
}

fn describe_blocked_rename(schema: &TableSchema, name: &str) -> Error {
    let cause = format!("a column was renamed to {name}, and Doris has a column of that name whose values are kept");
    let remediation = format!("in Doris, drop column {name} once its values are saved, and make the same rename");
    Error::table(&schema.name, CauseKind::UnsupportedSchema, cause, remediation)
}

#[cfg(test)]
mod tests;
