//! A user's `INSERT ... SELECT`.

use std::ops::Range;

use cdcbench_checker::TableName;

use crate::engine::Engine;
use crate::input::BadInput;
use crate::stages::Mistake;
use crate::stages::adapter::{BindRequest, SqlToken, TargetTable};
use crate::stages::doris_sql::ScriptStatement;

/// Indexes and ranges count the tokens of `statement`.
pub struct InsertSelect {
    pub statement: ScriptStatement,
    /// Of `INSERT`, which a job's clauses can precede.
    pub start_index: usize,
    pub target: TableName,
    pub target_range: Range<usize>,
    pub overwrites: bool,
    /// The clause `WITH LABEL name`.
    pub label_range: Option<Range<usize>>,
    /// Where the relation after `FROM` starts.
    pub relation_index: usize,
    /// Empty if the statement lists no columns.
    column_list: Range<usize>,
    select_items: Range<usize>,
}

impl InsertSelect {
    /// `start_index` is that of `INSERT`. `None` if the statement has no `SELECT ... FROM`.
    pub fn read(statement: &ScriptStatement, start_index: usize) -> Result<Option<Self>, BadInput> {
        let sql = &statement.sql;
        let overwrites = sql.has_keywords_at(start_index, &["INSERT", "OVERWRITE", "TABLE"]);
        if !overwrites && !sql.has_keywords_at(start_index, &["INSERT", "INTO"]) {
            return Ok(None);
        }
        let Some((select_index, relation_index)) = sql.find_keywords(&["SELECT"]).zip(sql.find_keywords(&["FROM"]))
        else {
            return Ok(None);
        };
        let (target, target_range) = statement.read_table_name(start_index + 2 + usize::from(overwrites))?;
        let head = target_range.end..select_index - 1;
        let opens_list =
            |index: usize| sql.has_symbol_at(index, "(") && !sql.has_keywords_at(index - 1, &["PARTITION"]);
        let list_index = head.clone().rfind(|&index| opens_list(index));
        let column_list = list_index.and_then(|index| sql.find_parenthesized(index));
        // A label can hold a scheduler's placeholder, which is several tokens.
        let label_index = sql.find_keywords_in(head.clone(), &["WITH", "LABEL"]);
        let label_range = label_index.map(|index| index - 2..list_index.filter(|end| *end > index).unwrap_or(head.end));
        Ok(Some(Self {
            statement: statement.clone(),
            start_index,
            target,
            target_range,
            overwrites,
            label_range,
            relation_index,
            column_list: column_list.unwrap_or_default(),
            select_items: select_index..relation_index - 1,
        }))
    }

    /// Fails if the statement can read anything but the relation that ends before `relation_end`.
    pub fn check_single_relation(&self, relation_end: usize) -> Result<(), BadInput> {
        let sql = &self.statement.sql;
        if sql.find_keywords(&["LIMIT"]).is_some() {
            let problem = "LIMIT does not say which rows arrive, so a run cannot check them; remove it";
            return Err(self.statement.describe_problem(problem));
        }
        let count_keyword = |keyword| sql.tokens.iter().filter(|token| token.is_keyword(keyword)).count();
        let filter_index = sql
            .find_keywords(&["WHERE"])
            .map_or(sql.tokens.len(), |index| index - 1);
        let has_only_alias = match sql.tokens.get(relation_end..filter_index) {
            Some([]) => true,
            Some([alias]) => alias.get_name().is_some(),
            Some([keyword, _]) => keyword.is_keyword("AS"),
            _ => false,
        };
        if count_keyword("SELECT") > 1 || !has_only_alias {
            return Err(self.statement.describe_problem(
                "a run rebinds only an INSERT that reads one table, with no join, union or subquery; write one INSERT \
                 for each table",
            ));
        }
        Ok(())
    }

    /// Fails if a plain list of columns omits one of the source's, which only a `transform` can declare as intended.
    /// `target` is the file's name for the table that the rows end in.
    pub fn check_columns(&self, request: &BindRequest, target: &TableName) -> Result<(), BadInput> {
        let item_names = self.list_item_names(self.select_items.clone());
        let is_selected = |name: &str| {
            item_names
                .iter()
                .any(|item| item == "*" || *item == name.to_lowercase())
        };
        let table = request.find_table(&request.rebind_target_name(target));
        // Merged shards can differ in their columns, and each has an INSERT of its own.
        let sources = table.map_or(&[][..], |table| &table.sources);
        let is_in_all_sources = |name: &str| {
            let mut column_lists = sources.iter().map(|source| &source.columns);
            column_lists.all(|columns| columns.iter().any(|column| column.name == name))
        };
        let columns = table.into_iter().flat_map(|table| &table.columns);
        let mut names = columns.map(|column| column.source.name.as_str());
        let omitted_name = names.find(|name| is_in_all_sources(name) && !is_selected(name));
        let has_transform = !request.document.read_semantics().transforms.is_empty();
        match omitted_name.filter(|_| self.copies_rows_unchanged() && !has_transform) {
            Some(name) => Err(self.statement.describe_problem(&format!(
                "this INSERT omits the source's column `{name}`; if that is intended, list the columns that must \
                 arrive as the `projection` of a `transform` in the scenario's `pipeline` block"
            ))),
            None => Ok(()),
        }
    }

    /// For a `table` that the run creates from the source's columns, whose order the file cannot know. Returns the
    /// replacement that gives the INSERT a column list, if it needs one. Fails if it loads any other column.
    pub fn bind_columns(&self, table: &TargetTable) -> Result<Option<(Range<usize>, String)>, BadInput> {
        let mut names = self.list_item_names(self.column_list.clone());
        let has_column_list = !names.is_empty();
        if !has_column_list {
            for name in self.list_item_names(self.select_items.clone()) {
                match name.as_str() {
                    "*" => names.extend(table.sources[0].columns.iter().map(|column| column.name.to_lowercase())),
                    _ => names.push(name),
                }
            }
        }

        let is_known = |name: &String| {
            let mut columns = table.columns.iter();
            name.starts_with("__doris_") || columns.any(|column| column.source.name.to_lowercase() == *name)
        };
        if let Some(index) = names.iter().position(|name| !is_known(name)) {
            return Err(self.statement.describe_problem(&format!(
                "column {} of this INSERT is not named as a column of the source, so the run cannot create `{}`; add \
                 its CREATE TABLE to the file",
                index + 1,
                self.target.name
            )));
        }

        let quoted_names = Vec::from_iter(names.iter().map(|name| Engine::Mysql.quote(name)));
        let select_range = self.select_items.start - 1..self.select_items.start;
        Ok((!has_column_list).then(|| (select_range, format!("({}) SELECT", quoted_names.join(", ")))))
    }

    pub fn has_fixed_label(&self) -> bool {
        self.label_range
            .as_ref()
            .is_some_and(|range| range.len() == ["WITH", "LABEL", "name"].len())
    }

    pub fn find_mistakes(&self) -> Vec<Mistake> {
        let sql = &self.statement.sql;
        let line = sql.line;
        let mut mistakes = Vec::new();
        if sql.find_keywords(&["LIMIT"]).is_some() {
            mistakes.push(Mistake::problem(format!(
                "line {line}: with LIMIT, the INSERT copies only some of the rows; remove it"
            )));
        }
        let column_names = self.list_item_names(self.column_list.clone());
        let item_names = self.list_item_names(self.select_items.clone());
        let is_misplaced = |(column, item): &(&String, &String)| {
            column != item && column_names.contains(item) && item_names.contains(column)
        };
        if let Some((column, item)) = column_names.iter().zip(&item_names).find(is_misplaced) {
            mistakes.push(Mistake::problem(format!(
                "line {line}: an INSERT matches columns by position, so `{column}` gets the values of `{item}`; give \
                 both lists one order"
            )));
        }
        mistakes
    }

    /// The last token of each item in `list`, in lower case. It is the name of a column, or an alias.
    fn list_item_names(&self, list: Range<usize>) -> Vec<String> {
        let sql = &self.statement.sql;
        let get_name = |item: Range<usize>| {
            let text = sql.get_text(item.end - 1..item.end);
            text.trim_matches('`').to_lowercase()
        };
        sql.split_list(list).into_iter().map(get_name).collect()
    }

    /// Whether every row arrives with the source's own values. A constant adds a column, and changes none.
    pub fn copies_rows_unchanged(&self) -> bool {
        let sql = &self.statement.sql;
        let is_plain = |item: Range<usize>| match &sql.tokens[item] {
            [token] => token.get_name().is_some() || token.is_symbol("*"),
            [_, period, token] if period.is_symbol(".") => token.get_name().is_some() || token.is_symbol("*"),
            [SqlToken::Text(_) | SqlToken::Number(_), keyword, _] => keyword.is_keyword("AS"),
            _ => false,
        };
        let mut items = sql.split_list(self.select_items.clone()).into_iter();
        sql.find_keywords(&["WHERE"]).is_none() && items.all(is_plain)
    }
}
