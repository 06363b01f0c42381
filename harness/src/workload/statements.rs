//! A transaction as SQL.

use std::fmt::Write;

use super::Table;
use super::generator::Transaction;
use super::numbering::KeyRange;
use crate::engine::Engine;

/// One round trip carries about this much.
const REQUEST_BYTES: usize = 1 << 20;
/// From this many rows on, PostgreSQL takes them faster by COPY.
const MIN_COPY_ROWS: u64 = 100;
const MAX_KEYS_PER_DELETE: usize = 10_000;

/// One round trip.
#[derive(Debug, PartialEq, Eq)]
pub enum Request {
    Sql(String),
    Copy { sql: String, rows: String },
}

/// Built lazily, so that a transaction of any size takes little memory. The commit is in the last.
pub fn build_requests(transaction: &Transaction, engine: Engine) -> impl Iterator<Item = Request> + Send + '_ {
    let Transaction {
        table,
        version,
        inserts,
        updates,
        deletes,
        roll_back,
        ..
    } = transaction;
    let builder = StatementBuilder {
        table,
        engine,
        version: *version,
    };
    let rows_per_insert = (REQUEST_BYTES / table.estimate_row_bytes()).max(1) as u64;
    let statement_count =
        inserts.count.div_ceil(rows_per_insert) as usize + updates.len() + deletes.len().div_ceil(MAX_KEYS_PER_DELETE);
    let is_explicit = statement_count > 1 || *roll_back;
    let build_control = |keyword: &str| is_explicit.then(|| Request::Sql(keyword.into()));

    let mut statements = (build_control("BEGIN").into_iter())
        .chain(
            inserts
                .split(rows_per_insert)
                .map(move |keys| builder.build_insert(keys)),
        )
        .chain(updates.iter().map(move |&key| Request::Sql(builder.build_update(key))))
        .chain(
            deletes
                .chunks(MAX_KEYS_PER_DELETE)
                .map(move |keys| Request::Sql(builder.build_delete(keys))),
        )
        .chain(build_control(if *roll_back { "ROLLBACK" } else { "COMMIT" }))
        .peekable();
    std::iter::from_fn(move || {
        let mut request = statements.next()?;
        while let Request::Sql(sql) = &mut request
            && sql.len() < REQUEST_BYTES
            && let Some(Request::Sql(next)) = statements.next_if(|next| matches!(next, Request::Sql(_)))
        {
            sql.push(';');
            sql.push_str(&next);
        }
        Some(request)
    })
}

/// A query that returns a row if the transaction has committed. `None` if repeating the transaction is harmless.
pub fn build_commit_check(transaction: &Transaction, engine: Engine) -> Option<String> {
    let Transaction {
        table,
        version,
        inserts,
        roll_back,
        ..
    } = transaction;
    if *roll_back || inserts.count == 0 || table.key.is_none() {
        return None;
    }
    let mut sql = format!("SELECT 1 FROM {} WHERE ", table.quoted);
    StatementBuilder {
        table,
        engine,
        version: *version,
    }
    .push_row_match(&mut sql, inserts.start);
    Some(sql)
}

#[derive(Clone, Copy)]
struct StatementBuilder<'a> {
    table: &'a Table,
    engine: Engine,
    version: u64,
}

impl<'a> StatementBuilder<'a> {
    fn build_insert(self, keys: KeyRange) -> Request {
        let Self { table, engine, .. } = self;
        let names = table
            .column_names()
            .map(|name| engine.quote(name))
            .collect::<Vec<_>>()
            .join(",");
        let column_count = table.columns.len();
        let row_bytes = table.estimate_row_bytes() + 3 * column_count;
        let mut text = String::with_capacity((keys.count as usize + 1) * row_bytes);
        if engine.get_dialect().has_copy && keys.count >= MIN_COPY_ROWS {
            for key in keys.iter() {
                for column in 0..column_count {
                    self.push_copy_field(&mut text, column, key);
                    text.push(if column + 1 == column_count { '\n' } else { '\t' });
                }
            }
            return Request::Copy {
                sql: format!("COPY {}({names}) FROM STDIN", table.quoted),
                rows: text,
            };
        }
        let overriding = engine.get_dialect().identity_override;
        let _ = write!(text, "INSERT INTO {}({names}) {overriding}VALUES ", table.quoted);
        for key in keys.iter() {
            for column in 0..column_count {
                text.push(if column == 0 { '(' } else { ',' });
                self.push_literal(&mut text, column, key);
            }
            text.push_str("),");
        }
        text.pop();
        Request::Sql(text)
    }

    fn build_update(self, key: u64) -> String {
        let mut sql = format!("UPDATE {} SET ", self.table.quoted);
        self.push_equalities(&mut sql, self.table.list_updated_columns(), ",", key);
        sql.push_str(" WHERE ");
        self.push_row_match(&mut sql, key);
        sql
    }

    fn build_delete(self, keys: &[u64]) -> String {
        let mut sql = format!("DELETE FROM {} WHERE ", self.table.quoted);
        if let &[column] = self.get_index_columns() {
            let _ = write!(sql, "{} IN ", self.engine.quote(&self.table.columns[column].name));
            for (position, &key) in keys.iter().enumerate() {
                sql.push(if position == 0 { '(' } else { ',' });
                self.push_literal(&mut sql, column, key);
            }
            return sql + ")";
        }
        for (position, &key) in keys.iter().enumerate() {
            sql.push_str(if position == 0 { "" } else { " OR " });
            self.push_row_match(&mut sql, key);
        }
        sql
    }

    fn get_index_columns(self) -> &'a [usize] {
        self.table.key.as_ref().map_or(&[], |key| &key.index_columns)
    }

    fn push_row_match(self, sql: &mut String, key: u64) {
        self.push_equalities(sql, self.get_index_columns().iter().copied(), " AND ", key);
    }

    fn push_equalities(self, sql: &mut String, columns: impl Iterator<Item = usize>, separator: &str, key: u64) {
        for (position, column) in columns.enumerate() {
            sql.push_str(if position == 0 { "" } else { separator });
            sql.push_str(&self.engine.quote(&self.table.columns[column].name));
            sql.push('=');
            self.push_literal(sql, column, key);
        }
    }

    fn push_literal(self, sql: &mut String, column: usize, key: u64) {
        let kind = &self.table.columns[column].kind;
        match self.table.get_value(column, key, self.version) {
            Some(value) => kind.push_literal(sql, self.engine, |out| value.push_text(out, kind)),
            None => sql.push_str("NULL"),
        }
    }

    fn push_copy_field(self, rows: &mut String, column: usize, key: u64) {
        let kind = &self.table.columns[column].kind;
        match self.table.get_value(column, key, self.version) {
            Some(value) => kind.push_copy_field(rows, |out| value.push_text(out, kind)),
            None => rows.push_str(r"\N"),
        }
    }
}
