//! A matching table with its partitions, put together from catalog rows.

use std::collections::{BTreeMap, BTreeSet};

use xxhash_rust::xxh3::xxh3_64;

use super::rows::{Attribute, Details, Generated, Kind, Publication, Relation, UniqueIndex};
use super::types;
use crate::config::Selection;
use crate::model::{Cell, Fill, Rows, TableName};
use crate::source::postgres::Context;
use crate::source::postgres::continuity::{Continuity, LeafContinuity};
use crate::source::postgres::pgoutput::Oid;
use crate::source::postgres::point::Xid;
use crate::source::postgres::table::{Column, Form, Leaf, Table};
use crate::source::postgres::value::Zone;
use crate::source::postgres::wire::Outcome;

pub struct Family<'a> {
    pub root: &'a Relation,
    /// For each relation that holds rows, by oid: itself, then all its ancestors.
    pub lines: Vec<Vec<&'a Relation>>,
}

/// A partition belongs to its highest matching ancestor, and is a table of its own only if it has none.
pub fn families<'a>(relations: &'a BTreeMap<Oid, Relation>, selection: &Selection) -> Vec<Family<'a>> {
    let mut families = BTreeMap::new();
    for relation in relations.values() {
        let line: Vec<_> = std::iter::successors(Some(relation), |child| relations.get(&child.parent?)).collect();
        let matches =
            |member: &&&Relation| member.kind != Kind::Foreign && selection.matches(&member.schema, &member.name);
        let Some(&root) = line.iter().rev().find(matches) else {
            continue;
        };
        let family = families.entry(root.oid).or_insert(Family {
            root,
            lines: Vec::new(),
        });
        if relation.kind != Kind::Partitioned {
            family.lines.push(line);
        }
    }
    families.into_values().collect()
}

impl<'a> Family<'a> {
    pub fn leaves(&self) -> impl Iterator<Item = &'a Relation> {
        self.lines.iter().map(|line| line[0])
    }

    /// The root, the leaves, and every partitioned table above a leaf.
    pub fn members(&self) -> BTreeMap<Oid, &'a Relation> {
        self.lines
            .iter()
            .flatten()
            .chain([&self.root])
            .map(|member| (member.oid, *member))
            .collect()
    }

    pub fn name(&self, database: &str) -> TableName {
        TableName {
            database: database.to_owned(),
            schema: Some(self.root.schema.clone()),
            table: self.root.name.clone(),
        }
    }

    pub fn table(&self, name: TableName, details: &Details, publication: &Publication, zone: &Zone) -> Outcome<Table> {
        let key = details.key(self.root.oid);
        let column = |attribute: &Attribute| {
            let in_key = key.is_some_and(|key| key.columns.contains(&attribute.number));
            let form = types::form(details, attribute.declared, in_key)?;
            Ok(Column {
                number: attribute.number,
                name: attribute.name.clone(),
                declared: attribute.declared,
                fill: self.fill(attribute, &form, details, zone),
                form,
                stamp: attribute.stamp,
                generated_by: attribute.expression.filter(|_| attribute.generated != Generated::No),
                streamed: is_streamed(attribute, publication),
            })
        };
        Ok(Table {
            oid: self.root.oid,
            name,
            partitioned: self.root.kind == Kind::Partitioned,
            columns: details
                .columns(self.root.oid)
                .iter()
                .map(column)
                .collect::<Outcome<_>>()?,
            last_number: self.root.last_number,
            key: key.map(|key| key.columns.clone()).unwrap_or_default(),
            deferrable_key: key.is_some_and(|key| key.deferrable),
            unique_keys: self
                .list_other_keys(details)
                .map(|index| index.columns.clone())
                .collect(),
            leaves: self.lines.iter().map(|line| self.leaf(line, details)).collect(),
            membership: self.membership(publication),
        })
    }

    pub fn build_continuity(&self, details: &Details, publication: &Publication, context: &Context) -> Continuity {
        let collect_objects = |key: &UniqueIndex| -> BTreeSet<Oid> {
            let indexes = details
                .unique_indexes(self.root.oid)
                .iter()
                .filter(|index| index.implies(key));
            indexes.flat_map(|index| index.objects.iter().copied()).collect()
        };
        let other_keys = self.list_other_keys(details).filter(|_| context.has_transform_keys);
        let find_publisher = |member: &Relation| Some((member.oid, find_publishing_transaction(member, publication)?));
        let describe_leaf = |leaf: &Relation| {
            let generated = details
                .columns(leaf.oid)
                .iter()
                .filter(|column| column.generated != Generated::No);
            let listing_row = publication.tables.get(&leaf.oid).map(|member| member.oid);
            let continuity = LeafContinuity {
                file: leaf.file,
                toast_table: leaf.toast_table,
                // The table's membership covers only the publishing row, so only that row is known to be old.
                is_listed: listing_row.is_some() && listing_row == publishing_row(leaf, publication),
                expressions: generated
                    .filter_map(|column| Some((column.number, column.expression?)))
                    .collect(),
            };
            (leaf.oid, continuity)
        };
        // What lies above the relation that publishes a leaf has no effect on the stream.
        let published_paths = self.lines.iter().flat_map(|line| {
            let publisher_index = line
                .iter()
                .position(|member| publishing_row(member, publication).is_some());
            &line[..publisher_index.map_or(0, |index| index + 1)]
        });
        Continuity {
            key_objects: Some(details.key(self.root.oid).map(collect_objects).unwrap_or_default()),
            unique_key_objects: other_keys
                .map(|key| (key.columns.clone(), collect_objects(key)))
                .collect(),
            published_by: published_paths.copied().filter_map(find_publisher).collect(),
            leaves: self.leaves().map(describe_leaf).collect(),
        }
    }

    /// The unique keys besides the table's key that hold at every moment.
    fn list_other_keys<'d>(&self, details: &'d Details) -> impl Iterator<Item = &'d UniqueIndex> + use<'d> {
        details
            .list_candidate_keys(self.root.oid)
            .skip(1)
            .filter(|index| !index.deferrable)
    }

    fn leaf(&self, line: &[&Relation], details: &Details) -> Leaf {
        let names = |oid| details.columns(oid).iter().map(|column| &column.name);
        let below_root = || line.iter().take_while(|member| member.oid != self.root.oid);
        Leaf {
            oid: line[0].oid,
            file: line[0].file,
            attached_by: below_root().filter_map(|member| member.attached_by).collect(),
            born_attached: below_root().all(|member| is_created_as_partition(member, details)),
            aligned: names(line[0].oid).eq(names(self.root.oid)),
        }
    }

    /// The value is kept with the rows, so for a partitioned table in its partitions.
    fn fill(&self, attribute: &Attribute, form: &Form, details: &Details, zone: &Zone) -> Fill {
        let in_leaf = |leaf: &Relation| {
            details
                .columns(leaf.oid)
                .iter()
                .find(|column| column.name == attribute.name)
        };
        let stored: BTreeSet<&String> = self
            .leaves()
            .filter_map(|leaf| in_leaf(leaf)?.missing.as_ref())
            .collect();
        let mut rendered = Rows::default();
        stored
            .iter()
            .for_each(|value| form.codec.render(value.as_bytes(), zone, &mut rendered.push()));
        match rendered
            .iter()
            .flat_map(|row| row.cells())
            .collect::<Vec<_>>()
            .as_slice()
        {
            _ if attribute.generated != Generated::No => Fill::Unknown,
            [] => Fill::Null,
            [Cell::Value(text)] => Fill::Constant(String::from_utf8_lossy(text).into_owned()),
            _ => Fill::Unknown,
        }
    }

    fn membership(&self, publication: &Publication) -> u64 {
        let rows: BTreeSet<Oid> = self
            .members()
            .values()
            .filter_map(|member| publishing_row(member, publication))
            .collect();
        let words = [publication.oid, publication.stamp].into_iter().chain(rows);
        xxh3_64(&words.flat_map(u32::to_le_bytes).collect::<Vec<u8>>())
    }
}

/// `ATTACH PARTITION` writes the catalog row of every column.
pub fn is_created_as_partition(partition: &Relation, details: &Details) -> bool {
    details.columns(partition.oid).iter().any(|column| column.original)
}

/// The catalog row that puts this relation, and all partitions below it, in the publication.
pub fn publishing_row(relation: &Relation, publication: &Publication) -> Option<Oid> {
    let listed = publication.tables.get(&relation.oid).map(|member| member.oid);
    let whole = publication.all_tables.then_some(publication.oid);
    whole
        .or(publication.schemas.get(&relation.namespace).copied())
        .or(listed)
}

/// The transaction that moved `relation` into its published schema, or attached it to a parent that publishes it.
fn find_publishing_transaction(relation: &Relation, publication: &Publication) -> Option<Xid> {
    if publication.schemas.contains_key(&relation.namespace) {
        return relation.moved_by;
    }
    relation
        .attached_by
        .filter(|_| publishing_row(relation, publication).is_none())
}

pub fn is_streamed(attribute: &Attribute, publication: &Publication) -> bool {
    attribute.generated == Generated::No || attribute.generated == Generated::Stored && publication.stored_columns
}
