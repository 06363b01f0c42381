//! What must change on the server before a table can be streamed, or why it cannot be.
//!
//! PostgreSQL refuses every UPDATE and DELETE on a published table that lacks a usable replica identity. So a table
//! gets its identity first, and one that loses it for good is taken out of the publication.

use postgres_protocol::escape::escape_identifier;

use super::family::{Family, is_created_as_partition, is_streamed, publishing_row};
use super::inventory::Inventory;
use super::rows::{Details, Identity, Kind, Publication, Relation, UniqueIndex};
use crate::model::time_zone::AMBIGUOUS_KEY_REMEDIATION;
use crate::source::postgres::Context;
use crate::source::postgres::ownership::{Claims, IdentityClaim, OwnedMember, PublicationComment};
use crate::source::postgres::pgoutput::Oid;
use crate::source::postgres::table::Table;
use crate::source::postgres::value::Codec;

const EXCLUDE: &str = "or leave it out with `tables.exclude`";

/// Whether a table can be streamed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    Ready,
    /// It will be once the catalog's pending statements have run.
    Unpublished,
    /// The cause and the remedy.
    Refused(String),
}

/// One transaction to run on the server.
#[derive(Debug, Default)]
pub struct Alteration {
    statements: Vec<String>,
    pub added_members: Vec<Oid>,
    pub identities: Vec<(Oid, IdentityClaim)>,
    /// It only removes a table that is no longer selected, which can wait.
    pub is_cleanup: bool,
    /// It names a relation that the pipeline's account does not own.
    needs_other_owner: bool,
}

impl Alteration {
    pub fn join_statements(&self) -> String {
        self.statements.join("; ")
    }

    fn push(&mut self, relation: &Relation, statement: String) {
        self.needs_other_owner |= !relation.owned;
        self.statements.push(statement);
    }

    fn into_non_empty(self) -> Option<Self> {
        (!self.statements.is_empty()).then_some(self)
    }
}

pub struct Publisher<'a> {
    pub context: &'a Context,
    pub version: u32,
    /// The publication, or else the one that will be created.
    pub publication: &'a Publication,
    pub inventory: &'a Inventory,
    pub details: &'a Details,
    pub claims: &'a Claims,
}

pub fn create_statement(context: &Context, version: u32) -> String {
    let settings = &context.settings;
    let name = escape_identifier(&settings.publication);
    let options = if version >= 18 {
        " WITH (publish_generated_columns = stored)"
    } else {
        ""
    };
    let comment = PublicationComment::for_pipeline(&settings.slot, &context.destination_digest)
        .build_statement(&settings.publication);
    format!("CREATE PUBLICATION {name}{options}; {comment}")
}

impl Publication {
    /// What [`create_statement`] makes.
    pub fn planned(version: u32) -> Self {
        Self {
            all_operations: true,
            stored_columns: version >= 18,
            owned: true,
            ..Self::default()
        }
    }
}

impl Publisher<'_> {
    pub fn plan(&self, family: &Family, table: &Table) -> (Standing, Option<Alteration>) {
        if let Some(refusal) = self.refusal(family).or_else(|| self.describe_ambiguous_key(table)) {
            let breaks_updates = family
                .leaves()
                .any(|leaf| !self.has_identity(leaf) || self.identity_is_unsent(leaf));
            let removal = breaks_updates.then(|| self.plan_removal(family.members().into_values()));
            return (Standing::Refused(refusal), removal.and_then(Alteration::into_non_empty));
        }
        match self.plan_publishing(family).into_non_empty() {
            None => (Standing::Ready, None),
            Some(alteration) if self.may_alter() && !alteration.needs_other_owner => {
                (Standing::Unpublished, Some(alteration))
            }
            Some(alteration) => {
                let cause = "it is not published in full, and the pipeline may not change that";
                let statements = alteration.join_statements();
                let precondition = self.describe_missing_publication().unwrap_or_default();
                (
                    Standing::Refused(format!(
                        "{cause}; {precondition}have its owner run `{statements}`, {EXCLUDE}"
                    )),
                    None,
                )
            }
        }
    }

    /// For a member that the pipeline file does not select.
    pub fn plan_cleanup(&self, member: &Relation) -> Option<Alteration> {
        Alteration {
            is_cleanup: true,
            ..self.plan_removal([member])
        }
        .into_non_empty()
    }

    fn may_alter(&self) -> bool {
        self.context.settings.manages_publication && self.publication.owned
    }

    /// A start that stops on a table creates no publication, so advice that alters one must first create it.
    fn describe_missing_publication(&self) -> Option<String> {
        let name = escape_identifier(&self.inventory.publication_name);
        self.inventory
            .publication
            .is_none()
            .then(|| format!("run `CREATE PUBLICATION {name}` once and "))
    }

    fn describe_ambiguous_key(&self, table: &Table) -> Option<String> {
        let instant = table
            .columns
            .iter()
            .find(|column| column.form.codec == Codec::KeyInstant)?;
        let cause = self.context.zone.describe_ambiguous_key(&instant.name)?;
        Some(format!("{cause}; {AMBIGUOUS_KEY_REMEDIATION}"))
    }

    fn refusal(&self, family: &Family) -> Option<String> {
        let root = family.root;
        let publication = escape_identifier(&self.inventory.publication_name);
        let is_partial = |member: &Relation| {
            self.publication
                .tables
                .get(&member.oid)
                .is_some_and(|listed| listed.partial)
        };
        let (cause, remedy) = if self.details.key(root.oid).is_none() {
            (
                "it has no primary key, and no unique index on NOT NULL columns",
                "add one, validating any NOT VALID constraint on its columns".into(),
            )
        } else if family
            .members()
            .keys()
            .any(|member| self.publication.excluded.contains(member))
        {
            (
                "the publication's EXCEPT list leaves it out",
                format!("take it off that list in {publication}"),
            )
        } else if family.leaves().any(|leaf| leaf.kind == Kind::Foreign) {
            (
                "one of its partitions is a foreign table, whose changes are not logged",
                "detach it".into(),
            )
        } else if let Some(leaf) = family.leaves().find(|leaf| !leaf.logged) {
            (
                "it is unlogged",
                format!("run `ALTER TABLE {} SET LOGGED`", leaf.sql_name()),
            )
        } else if !root.readable {
            (
                "the pipeline's account cannot read it",
                "grant it SELECT on the table and USAGE on the schema".into(),
            )
        } else if root.filtered {
            (
                "row-level security hides rows from the pipeline's account",
                "give the account BYPASSRLS".into(),
            )
        } else if family.members().into_values().any(is_partial) {
            (
                "it is published with a row filter or a column list",
                format!("remove it from {publication} and add it again without them"),
            )
        } else if let Some(cause) = self.describe_publishing_via_root(family) {
            (
                cause,
                format!("run `ALTER PUBLICATION {publication} SET (publish_via_partition_root = false)`"),
            )
        } else if family.leaves().any(|leaf| self.identity_is_unsent(leaf)) {
            let cause = "its replica identity holds a generated column that is not published, so publishing it would make updates fail";
            (
                cause,
                "give it a primary key of plain columns and REPLICA IDENTITY DEFAULT".into(),
            )
        } else {
            return None;
        };
        Some(format!("{cause}; {remedy}, {EXCLUDE}"))
    }

    fn describe_publishing_via_root(&self, family: &Family) -> Option<&'static str> {
        if !self.publication.via_root {
            return None;
        }
        if family.members().len() > 1 {
            return Some("its partitions are published as one table, which hides their truncation");
        }
        self.has_stale_partition_cache()
            .then_some("before version 15, this publication would stream a detached partition under its former parent")
    }

    /// Before version 15, a WAL sender caches whether and under which name a table is published. `ALTER PUBLICATION`
    /// invalidates that cache, but attaching or detaching a partition does not.
    fn has_stale_partition_cache(&self) -> bool {
        self.version < 15
    }

    /// Whether the leaf `line[0]` may be missing from the stream although one of its ancestors is published.
    fn needs_own_listing(&self, line: &[&Relation]) -> bool {
        let was_attached =
            |member: &&Relation| member.parent.is_some() && !is_created_as_partition(member, self.details);
        self.has_stale_partition_cache()
            && publishing_row(line[0], self.publication).is_none()
            && line.iter().any(was_attached)
    }

    fn plan_publishing(&self, family: &Family) -> Alteration {
        // A new partition is published with its parent, which is safe only if it is created with an identity.
        let by_root = self.default_identity(family.root).is_some() || family.root.kind == Kind::Plain;
        let mut alteration = if by_root {
            Alteration::default()
        } else {
            self.plan_removal([family.root])
        };
        let removes_root = !alteration.statements.is_empty();

        for leaf in family.leaves().filter(|leaf| !self.has_identity(leaf)) {
            let (assigned, keyword) = match self.default_identity(leaf) {
                Some(_) => (Identity::Default, "DEFAULT"),
                None => (Identity::Full, "FULL"),
            };
            alteration.push(
                leaf,
                format!("ALTER TABLE {} REPLICA IDENTITY {keyword}", leaf.sql_name()),
            );
            alteration.identities.push((
                leaf.oid,
                IdentityClaim {
                    former: leaf.identity,
                    assigned,
                },
            ));
        }

        let is_published = |member: &&Relation| publishing_row(member, self.publication).is_some();
        let unpublished = family
            .lines
            .iter()
            .filter(|line| removes_root || !line.iter().any(is_published));
        let mut additions: Vec<&Relation> = unpublished
            .map(|line| line[0])
            .filter(|leaf| !is_published(leaf))
            .collect();
        if by_root && (!additions.is_empty() || family.lines.is_empty() && !is_published(&family.root)) {
            additions = vec![family.root];
        }
        for line in family.lines.iter().filter(|line| self.needs_own_listing(line)) {
            if !additions.iter().any(|added| added.oid == line[0].oid) {
                additions.push(line[0]);
            }
        }
        let publication = escape_identifier(&self.inventory.publication_name);
        for relation in additions {
            alteration.push(
                relation,
                format!("ALTER PUBLICATION {publication} ADD TABLE ONLY {}", relation.sql_name()),
            );
            alteration.added_members.push(relation.oid);
        }
        alteration
    }

    /// Removes those of `relations` that this pipeline added to the publication.
    fn plan_removal<'a>(&self, relations: impl IntoIterator<Item = &'a Relation>) -> Alteration {
        let mut alteration = Alteration::default();
        for relation in relations.into_iter().filter(|_| self.may_alter()) {
            if let Some(member) = OwnedMember::prove(relation, self.inventory, self.claims) {
                alteration.push(relation, member.build_drop_statement());
            }
        }
        alteration
    }

    fn default_identity(&self, relation: &Relation) -> Option<&UniqueIndex> {
        self.details
            .unique_indexes(relation.oid)
            .iter()
            .find(|index| index.is_default_identity())
    }

    fn identity_index(&self, leaf: &Relation) -> Option<&UniqueIndex> {
        match leaf.identity {
            Identity::Default => self.default_identity(leaf),
            Identity::Index => self
                .details
                .unique_indexes(leaf.oid)
                .iter()
                .find(|index| index.identity),
            Identity::Full | Identity::Nothing => None,
        }
    }

    fn has_identity(&self, leaf: &Relation) -> bool {
        leaf.identity == Identity::Full || self.identity_index(leaf).is_some()
    }

    /// From version 18, the identity that the leaf has or would get must not hold an unpublished column.
    fn identity_is_unsent(&self, leaf: &Relation) -> bool {
        let index = if self.has_identity(leaf) {
            self.identity_index(leaf)
        } else {
            self.default_identity(leaf)
        };
        let mut unsent = self
            .details
            .columns(leaf.oid)
            .iter()
            .filter(|column| !is_streamed(column, self.publication));
        self.version >= 18 && unsent.any(|column| index.is_none_or(|index| index.columns.contains(&column.number)))
    }
}
