//! A page as one self-contained HTML file, with no script and no link to anything.

use minijinja::{Environment, Value, context};

use super::{Block, Cell, Chart, Page, Style, Table, one_line};

impl Page {
    pub fn html(&self) -> String {
        let page = context! {
            subject => self.subject.as_str(),
            verdict => self.verdict.to_string(),
            answer => self.answer.as_str(),
            blocks => blocks(&self.blocks),
            style => Value::from_safe_string(include_str!("page.css").to_owned()),
        };
        // The name's extension turns escaping on.
        let html = Environment::new().render_named_str("page.html", include_str!("page.html"), page);
        escape_control_characters(&html.expect("the built-in template renders every kind of block"))
    }
}

/// Applied to the whole document, so that no block can let one through. Line breaks and tabs are layout.
fn escape_control_characters(html: &str) -> String {
    let mut escaped = String::with_capacity(html.len());
    for character in html.chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

fn list(values: impl Iterator<Item = Value>) -> Value {
    Value::from(values.collect::<Vec<_>>())
}

fn blocks(blocks: &[Block]) -> Value {
    list(blocks.iter().filter(|block| !block.is_empty()).map(block))
}

fn block(block: &Block) -> Value {
    match block {
        Block::Heading(text) => context! { kind => "heading", text => text.as_str() },
        Block::Text(text) => context! { kind => "text", text => text.as_str() },
        Block::Note(text) => context! { kind => "note", text => text.as_str() },
        Block::Code(text) => context! { kind => "code", text => text.as_str() },
        Block::List(items) => context! { kind => "list", cells => list(items.iter().map(cell)) },
        Block::Figures(figures) => {
            let figures = figures.iter().map(|figure| {
                context! { label => figure.label.as_str(), value => cell(&figure.value), detail => figure.detail.as_str() }
            });
            context! { kind => "figures", figures => list(figures) }
        }
        Block::Table(contents) => table(contents),
        Block::Charts(charts) => {
            context! { kind => "charts", charts => list(charts.iter().filter(|chart| !chart.is_empty()).map(chart)) }
        }
        Block::Details {
            title,
            open,
            blocks: inner,
        } => {
            context! { kind => "details", title => cell(title), open => *open, blocks => blocks(inner) }
        }
    }
}

fn cell(cell: &Cell) -> Value {
    let class = match cell.style {
        Style::Plain => "plain".to_owned(),
        Style::Number => "number".to_owned(),
        Style::Estimate => "number estimate".to_owned(),
        Style::Verdict(verdict) => verdict.to_string(),
    };
    context! { text => one_line(&cell.text), class => class }
}

fn table(table: &Table) -> Value {
    let columns = table.columns.iter().enumerate().map(|(index, name)| {
        context! { text => name.as_str(), class => if table.is_numeric(index) { "number" } else { "plain" } }
    });
    let rows = table.rows.iter().map(|row| list(row.iter().map(cell)));
    context! { kind => "table", columns => list(columns), rows => list(rows) }
}

fn chart(chart: &Chart) -> Value {
    let legend = chart.drawn().map(|(plot, colour)| {
        context! { name => plot.name.as_str(), colour => format!("#{:02x}{:02x}{:02x}", colour.0, colour.1, colour.2) }
    });
    context! {
        title => chart.title.as_str(),
        unit => chart.unit.as_str(),
        across => chart.axis.label(),
        legend => list(legend),
        shaded => !chart.faults.is_empty(),
        svg => Value::from_safe_string(chart.svg()),
    }
}
