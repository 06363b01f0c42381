//! A page for the terminal.

use super::{Block, Page, Table, one_line};

impl Page {
    pub fn text(&self) -> String {
        let verdict = self.verdict.to_string().to_uppercase();
        let mut lines = vec![
            format!("{verdict}  {}", one_line(&self.subject)),
            format!("  {}", one_line(&self.answer)),
        ];
        for block in self.blocks.iter().filter(|block| !block.is_empty()) {
            lines.extend(
                block_lines(block)
                    .iter()
                    .map(|line| format!("  {line}").trim_end().to_owned()),
            );
        }
        lines.join("\n") + "\n"
    }
}

fn block_lines(block: &Block) -> Vec<String> {
    match block {
        Block::Heading(text) => vec![String::new(), format!("{}:", one_line(text))],
        Block::Text(text) | Block::Note(text) => vec![one_line(text)],
        Block::List(items) => items.iter().map(|item| format!("- {}", one_line(&item.text))).collect(),
        Block::Figures(figures) => {
            let rows = figures
                .iter()
                .map(|figure| vec![&*figure.label, &*figure.value.text, &*figure.detail]);
            aligned(rows.collect(), &[false; 3])
        }
        Block::Table(table) => table_lines(table),
        Block::Code(code) => code.lines().map(|line| format!("  {}", one_line(line))).collect(),
        Block::Charts(_) | Block::Details { .. } => Vec::new(),
    }
}

fn table_lines(table: &Table) -> Vec<String> {
    let mut rows = vec![table.columns.iter().map(String::as_str).collect()];
    rows.extend(
        table
            .rows
            .iter()
            .map(|row| row.iter().map(|cell| cell.text.as_str()).collect::<Vec<_>>()),
    );
    aligned(
        rows,
        &(0..table.columns.len())
            .map(|column| table.is_numeric(column))
            .collect::<Vec<_>>(),
    )
}

fn aligned(rows: Vec<Vec<&str>>, to_the_right: &[bool]) -> Vec<String> {
    let rows: Vec<Vec<_>> = rows
        .into_iter()
        .map(|row| row.into_iter().map(one_line).collect())
        .collect();
    // One long value may overflow its column, but does not widen the whole table.
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
            .min(72)
    };
    let widths: Vec<_> = (0..to_the_right.len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).zip(to_the_right);
        let padded = cells.map(|((text, &width), &right)| {
            if right {
                format!("{text:>width$}")
            } else {
                format!("{text:width$}")
            }
        });
        padded.collect::<Vec<_>>().join("  ")
    };
    rows.iter().map(line).collect()
}
