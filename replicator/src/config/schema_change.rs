//! Which schema changes reach Doris, and how.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Behavior {
    /// Mirror the source.
    #[default]
    Evolve,
    /// Mirror the source, and carry on when Doris cannot make a change.
    TryEvolve,
    /// Never remove anything: a dropped column stays, and a renamed one is added.
    Lenient,
    Ignore,
    /// Stop at the first change.
    Exception,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    AddColumn,
    AlterColumnType,
    CreateTable,
    DropColumn,
    DropTable,
    RenameColumn,
    TruncateTable,
}

use ChangeKind::*;
use cdcbench_pipeline_config::units::{parse_choice, split_items};
use cdcbench_pipeline_config::{Block, ParseResult};

const ALL: &[ChangeKind] = &[
    AddColumn,
    AlterColumnType,
    CreateTable,
    DropColumn,
    DropTable,
    RenameColumn,
    TruncateTable,
];

const NAMES: &[(&str, &[ChangeKind])] = &[
    ("add.column", &[AddColumn]),
    ("alter.column.type", &[AlterColumnType]),
    ("alter.table.comment", &[]),
    ("create.table", &[CreateTable]),
    ("drop.column", &[DropColumn]),
    ("drop.table", &[DropTable]),
    ("rename.column", &[RenameColumn]),
    ("truncate.table", &[TruncateTable]),
    ("add", &[AddColumn]),
    ("alter", &[AlterColumnType]),
    ("create", &[CreateTable]),
    ("drop", &[DropColumn, DropTable]),
    ("rename", &[RenameColumn]),
    ("table", &[CreateTable, DropTable, TruncateTable]),
    ("column", &[AddColumn, AlterColumnType, DropColumn, RenameColumn]),
    ("all", ALL),
];

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct SchemaChanges {
    pub behavior: Behavior,
    /// The file names the behaviour.
    is_explicit: bool,
    excluded: Vec<ChangeKind>,
    /// `exclude.schema.changes` itself lists truncates.
    excludes_truncates_by_name: bool,
}

impl SchemaChanges {
    pub(super) fn read(settings: &mut Block, source: &mut Block, sink: &mut Block) -> ParseResult<Self> {
        let behaviors = [
            ("evolve", Behavior::Evolve),
            ("try_evolve", Behavior::TryEvolve),
            ("lenient", Behavior::Lenient),
            ("ignore", Behavior::Ignore),
            ("exception", Behavior::Exception),
        ];
        let named = settings.value("schema.change.behavior", |text| parse_choice(text, &behaviors))?;
        let behavior = match source.flag("schema-change.enabled")? {
            Some(false) => Behavior::Ignore,
            _ => named.unwrap_or_default(),
        };
        let included = sink
            .value("include.schema.changes", kinds)?
            .filter(|kinds| !kinds.is_empty());
        let listed = sink
            .take("exclude.schema.changes")
            .map(|entry| sink.convert(&entry, kinds))
            .transpose()?;
        let excludes_truncates_by_name = listed.as_ref().is_some_and(|kinds| kinds.contains(&TruncateTable));
        let mut excluded = match listed {
            Some(kinds) => kinds,
            None if behavior == Behavior::Lenient => vec![DropTable, TruncateTable],
            None => Vec::new(),
        };
        if let Some(included) = included {
            excluded.extend(
                ALL.iter()
                    .filter(|kind| **kind != CreateTable && !included.contains(kind)),
            );
        }
        Ok(Self {
            behavior,
            is_explicit: named.is_some(),
            excluded,
            excludes_truncates_by_name,
        })
    }

    /// Whether a change passes the include and exclude lists. One that does not is skipped under every behaviour.
    pub fn includes(&self, kind: ChangeKind) -> bool {
        !self.excluded.contains(&kind)
    }

    /// Whether Doris is left as it is when the source makes a change of this kind.
    pub fn skips(&self, kind: ChangeKind) -> bool {
        let removes_column = matches!(kind, DropColumn | RenameColumn);
        !self.includes(kind)
            || self.behavior == Behavior::Ignore
            || (removes_column && self.behavior == Behavior::Lenient)
    }

    /// Whether rows stay in Doris when their source table is truncated or dropped.
    pub fn keeps_removed_rows(&self) -> bool {
        self.skips(TruncateTable) || self.skips(DropTable)
    }

    pub fn excludes_truncates_by_name(&self) -> bool {
        self.excludes_truncates_by_name
    }

    /// Whether the file itself asks for a mirror of the source, as opposed to getting one by default.
    pub fn is_explicit_mirror(&self) -> bool {
        self.is_explicit && matches!(self.behavior, Behavior::Evolve | Behavior::TryEvolve)
    }
}

fn kinds(text: &str) -> Result<Vec<ChangeKind>, String> {
    Ok(split_items(text)
        .map(|name| parse_choice(name, NAMES))
        .collect::<Result<Vec<_>, _>>()?
        .concat())
}
