//! SELECT: scan, filter, order, limit and project, streaming unless it must sort.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::grid::Grid;
use super::{Results, Session};
use crate::error::{DorisError, Outcome, doris_error, require};
use crate::sql::{Comparison, Condition, Item, Literal, Select, Source};
use crate::store::Store;
use crate::store::catalog::INFORMATION_SCHEMA;
use crate::store::predicate::Predicate;
use crate::store::schema::{Column, find_column};
use crate::store::table::{View, Visit};
use crate::value::row::{self, Batch, Splitter};
use crate::value::{MAX_DECIMAL_PRECISION, Type};

const UNORDERED_BLOCK_BYTES: usize = 32 << 10;

pub enum Relation {
    Table { view: View, with_tombstones: bool },
    Grid(Grid),
}

impl Relation {
    fn columns(&self) -> &[Column] {
        match self {
            Self::Table { view, .. } => &view.schema.columns,
            Self::Grid(grid) => &grid.columns,
        }
    }

    /// Visits matching rows; a table's in key order, or its reverse.
    pub fn scan(&self, filter: &Predicate, backwards: bool, visit: Visit<'_>) -> Outcome<()> {
        let mut splitter = Splitter::default();
        let mut matches = |bytes: &[u8]| {
            let row = splitter.split(bytes);
            filter.holds(&|column| column.read(row))
        };
        match self {
            Self::Table { view, with_tombstones } => {
                let (ranges, exact) = filter.ranges(&view.schema, &view.prefix);
                view.scan(&ranges, backwards, &mut |row| {
                    let wanted = (*with_tombstones || !row::is_deleted(row)) && (exact || matches(row));
                    if wanted {
                        visit(row)
                    } else {
                        Ok(ControlFlow::Continue(()))
                    }
                })
            }
            Self::Grid(grid) => visit_each(grid.rows.rows().filter(|row| matches(row)), visit).map(drop),
        }
    }

    /// Doris promises no order without ORDER BY. Reversing each block of rows exposes a client that expects one, and
    /// still streams.
    fn scan_unordered(&self, filter: &Predicate, visit: Visit<'_>) -> Outcome<()> {
        let mut block = Batch::default();
        let mut flow = ControlFlow::Continue(());
        self.scan(filter, false, &mut |row| {
            block.push(row);
            if block.0.len() >= UNORDERED_BLOCK_BYTES {
                flow = visit_reversed(&block, visit)?;
                block.0.clear();
            }
            Ok(flow)
        })?;
        visit_reversed(&block, visit).map(drop)
    }

    fn scan_in_order(&self, filter: &Predicate, order: &[(&Column, bool)], visit: Visit<'_>) -> Outcome<()> {
        if order.is_empty() && matches!(self, Self::Table { .. }) {
            return self.scan_unordered(filter, visit);
        }
        let backwards = order.first().is_some_and(|(_, descending)| *descending);
        let keys = self.columns().iter().take_while(|column| column.key);
        let in_key_order = keys
            .zip(order)
            .filter(|(key, (column, descending))| key.slot == column.slot && *descending == backwards);
        if in_key_order.count() == order.len() {
            return self.scan(filter, backwards, visit);
        }
        let mut unsorted = Batch::default();
        self.scan(filter, false, &mut |row| {
            unsorted.push(row);
            Ok(ControlFlow::Continue(()))
        })?;
        let mut rows: Vec<_> = unsorted.rows().collect();
        let mut left = Splitter::default();
        let mut right = Splitter::default();
        rows.sort_by(|a, b| {
            let a = left.split(a);
            let b = right.split(b);
            let mut orders = order.iter().map(|(column, descending)| {
                let order = column.ty.compare_nullable(column.read(a), column.read(b));
                if *descending { order.reverse() } else { order }
            });
            orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
        });
        visit_each(rows.into_iter(), visit).map(drop)
    }
}

fn visit_reversed(block: &Batch, visit: Visit<'_>) -> Outcome<ControlFlow<()>> {
    let rows: Vec<_> = block.rows().collect();
    visit_each(rows.into_iter().rev(), visit)
}

fn visit_each<'a>(rows: impl Iterator<Item = &'a [u8]>, visit: Visit<'_>) -> Outcome<ControlFlow<()>> {
    for row in rows {
        if visit(row)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}

pub fn select_rows(relation: &Relation, select: &Select, session: &Session, results: &mut dyn Results) -> Outcome<()> {
    let columns = relation.columns();
    let mut filter = Predicate::bind(select.filter.as_ref().unwrap_or(&Condition::Constant(true)), columns)?;
    if let Source::Show(_, Some(pattern)) = &select.source {
        filter = Predicate::All(vec![
            filter,
            Predicate::Like(columns[0].clone(), pattern.chars().collect()),
        ]);
    }
    if let [(Item::Count, alias)] = select.items.as_slice() {
        return count(relation, &filter, alias.as_deref().unwrap_or("COUNT(*)"), results);
    }
    let outputs = outputs(select, columns, session)?;
    let order = select.order.iter().map(|key| {
            let column = find_column(&outputs, &key.column).or_else(|_| find_column(columns, &key.column))?;
            require!(column.ty != Type::Json, "Doris hll, bitmap, array, map, struct, jsonb, variant column must use with specific function, and don't support filter, group by or order by");
            Ok((column, key.descending))
        });
    let order: Vec<_> = order.collect::<Outcome<_>>()?;
    results.start(&outputs)?;
    let mut projection = Projection::new(&outputs);
    let limit = match select.source {
        Source::Table(_) => select.limit.or_else(|| session.get_select_limit()),
        Source::Show(..) | Source::Nothing => select.limit,
    };
    let end = limit.map_or(u64::MAX, |limit| limit.saturating_add(select.offset));
    let mut seen = 0;
    relation.scan_in_order(&filter, &order, &mut |row| {
        seen += 1;
        if seen > select.offset && seen <= end && results.row(projection.of(row))?.is_break() || seen >= end {
            return Ok(ControlFlow::Break(()));
        }
        Ok(ControlFlow::Continue(()))
    })
}

impl Store {
    pub(super) fn relation(&self, select: &Select, session: &Session) -> Outcome<Relation> {
        let (database, table) = match &select.source {
            Source::Table(name) => session.resolve(name)?,
            Source::Show(show, _) => return self.state().show(show, session).map(Relation::Grid),
            Source::Nothing => {
                let mut one_row = Grid::new("");
                one_row.push(&[]);
                return Ok(Relation::Grid(one_row));
            }
        };
        if database.eq_ignore_ascii_case(INFORMATION_SCHEMA) {
            let wanted = select.filter.as_ref().and_then(required_table_name);
            return self
                .state()
                .information_schema(table, wanted, &session.user)
                .map(Relation::Grid);
        }
        Ok(Relation::Table {
            view: self.view(database, table)?,
            with_tombstones: session.is_on("show_hidden_columns"),
        })
    }

    pub(super) fn view(&self, database: &str, table: &str) -> Outcome<View> {
        let state = self.state();
        require!(
            state.catalog.databases.contains_key(database),
            "Database [{database}] does not exist."
        );
        let entry = state.catalog.entry(database, table);
        let entry = entry.map_err(|_| doris_error!("Table [{table}] does not exist in database [{database}]."))?;
        entry.check_readable(&state.cluster)?;
        let table = Arc::clone(&entry.table);
        drop(state);
        Ok(table.view())
    }
}

/// Lets a client describe hundreds of tables one by one without the work growing as their square.
fn required_table_name(condition: &Condition) -> Option<&str> {
    match condition {
        Condition::Compare(column, Comparison::Equal, Literal::Text(name))
            if column.eq_ignore_ascii_case("table_name") =>
        {
            Some(name)
        }
        Condition::Any(alternatives) if alternatives.len() == 1 => required_table_name(&alternatives[0]),
        Condition::All(terms) => terms.iter().find_map(required_table_name),
        _ => None,
    }
}

fn count(relation: &Relation, filter: &Predicate, name: &str, results: &mut dyn Results) -> Outcome<()> {
    let mut count = 0_u64;
    relation.scan(filter, false, &mut |_| {
        count += 1;
        Ok(ControlFlow::Continue(()))
    })?;
    let mut cell = Vec::new();
    row::push(Some(count.to_string().as_bytes()), &mut cell);
    results.start(&[Column::plain(name, Type::BIGINT, 0)])?;
    results.row(&cell).map(drop)
}

fn outputs(select: &Select, columns: &[Column], session: &Session) -> Outcome<Vec<Column>> {
    // A constant is a column that no row is new enough to have.
    let constant = |name: &str, value: Option<&str>| {
        let ty = if value.is_some_and(|text| text.parse::<i64>().is_ok()) {
            Type::BIGINT
        } else {
            Type::VARCHAR
        };
        Column {
            backfill: value.map(Vec::from),
            ..Column::plain(name, ty, usize::from(u16::MAX))
        }
    };
    let mut outputs = Vec::new();
    for (item, alias) in &select.items {
        let column = match item {
            Item::Star => {
                require!(!columns.is_empty(), "SELECT * must have a FROM clause");
                let hidden = session.is_on("show_hidden_columns");
                outputs.extend(columns.iter().filter(|column| hidden || !column.hidden).cloned());
                continue;
            }
            Item::Count => return Err(DorisError::not_implemented("COUNT(*) beside other columns")),
            Item::Column(name) => Column {
                name: name.clone(),
                ..find_column(columns, name)?.clone()
            },
            Item::Literal(Literal::Number(digits)) if let Some(ty) = infer_decimal_type(digits) => Column {
                ty,
                backfill: ty.value_of(digits.as_bytes()),
                ..constant(digits, None)
            },
            Item::Literal(literal) => constant(literal.text().unwrap_or("NULL"), literal.text()),
            Item::Variable(name) => constant(&format!("@@{name}"), Some(session.variable(name)?)),
            Item::Function(name) => constant(&format!("{name}()"), session.call(name)?.as_deref()),
        };
        outputs.push(Column {
            name: alias.clone().unwrap_or(column.name),
            ..column
        });
    }
    Ok(outputs)
}

/// The type of a numeric literal with a point and no exponent.
fn infer_decimal_type(digits: &str) -> Option<Type> {
    let (_, fraction) = digits.split_once('.')?;
    let scale = u8::try_from(fraction.len())
        .ok()
        .filter(|scale| *scale <= MAX_DECIMAL_PRECISION)?;
    fraction
        .bytes()
        .all(|byte| byte.is_ascii_digit())
        .then_some(Type::from_decimal_scale(scale))
}

struct Projection<'a> {
    outputs: &'a [Column],
    /// Whether the outputs are the slots after the delete sign, in order.
    in_slot_order: bool,
    slots_needed: usize,
    splitter: Splitter,
    cells: Vec<u8>,
}

impl<'a> Projection<'a> {
    fn new(outputs: &'a [Column]) -> Self {
        let in_slot_order = outputs
            .iter()
            .enumerate()
            .all(|(index, column)| column.slot == index + 1);
        let slots_needed = outputs.iter().map(|column| column.slot + 1).max().unwrap_or(0);
        Self {
            outputs,
            in_slot_order,
            slots_needed,
            splitter: Splitter::default(),
            cells: Vec::new(),
        }
    }

    fn of<'r>(&'r mut self, bytes: &'r [u8]) -> &'r [u8] {
        if self.in_slot_order && row::slots(bytes) == self.slots_needed {
            return row::visible_cells(bytes);
        }
        self.cells.clear();
        let row = self.splitter.split_first(bytes, self.slots_needed);
        for column in self.outputs {
            row::push(column.read(row), &mut self.cells);
        }
        &self.cells
    }
}
