//! A page as GitHub and GitLab Markdown.

use super::{Block, Cell, Page, Style, Table, one_line};
use crate::Verdict;

impl Page {
    pub fn markdown(&self) -> String {
        let verdict = self.verdict.to_string().to_uppercase();
        let mut parts = vec![format!("## {verdict}: {}", escape(&self.answer)), escape(&self.subject)];
        parts.extend(self.blocks.iter().filter(|block| !block.is_empty()).filter_map(block));
        parts.join("\n\n") + "\n"
    }
}

fn block(block: &Block) -> Option<String> {
    let lines = |lines: Vec<String>| lines.join("\n");
    Some(match block {
        Block::Heading(text) => format!("### {}", escape(text)),
        Block::Text(text) => escape(text),
        Block::Note(text) => format!("> {}", escape(text)),
        Block::List(items) => lines(items.iter().map(|item| format!("- {}", escape(&item.text))).collect()),
        Block::Figures(figures) => lines(
            figures
                .iter()
                .map(|figure| {
                    format!(
                        "- {}: **{}** ({})",
                        escape(&figure.label),
                        escape(&figure.value.text),
                        escape(&figure.detail)
                    )
                })
                .collect(),
        ),
        Block::Table(table) => lines(table_lines(table)),
        Block::Code(code) => {
            let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
            let fence = "`".repeat(longest_run.max(2) + 1);
            format!("{fence}\n{}\n{fence}", code.trim_end())
        }
        Block::Charts(_) | Block::Details { .. } => return None,
    })
}

fn table_lines(table: &Table) -> Vec<String> {
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let rule = (0..table.columns.len()).map(|column| if table.is_numeric(column) { "--:" } else { "---" }.to_owned());
    let mut lines = vec![
        row(table.columns.iter().map(|column| escape(column)).collect()),
        row(rule.collect()),
    ];
    lines.extend(table.rows.iter().map(|cells| row(cells.iter().map(cell).collect())));
    lines
}

fn cell(cell: &Cell) -> String {
    match cell.style {
        Style::Verdict(Verdict::Fail) => format!("**{}**", escape(&cell.text)),
        Style::Estimate => format!("*{}*", escape(&cell.text)),
        _ => escape(&cell.text),
    }
}

fn escape(text: &str) -> String {
    let line = one_line(text);
    let mut escaped = String::new();
    for (index, c) in line.char_indices() {
        let opens_a_block = index == 0 && "#-+=".contains(c) && line.len() > 1;
        if opens_a_block || "\\`*_[]<>|&~!$@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
