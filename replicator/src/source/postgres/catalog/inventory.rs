//! Every user table, and one publication.

use std::collections::BTreeMap;

use postgres_protocol::escape::escape_literal;

use super::compatibility::adapt_query;
use super::rows::{Publication, Relation};
use crate::source::postgres::ownership::PublicationComment;
use crate::source::postgres::pgoutput::Oid;
use crate::source::postgres::wire::{Connection, Outcome};

#[derive(Debug)]
pub struct Inventory {
    pub relations: BTreeMap<Oid, Relation>,
    pub publication_name: String,
    /// `None` while the publication does not exist.
    pub publication: Option<Publication>,
}

impl Inventory {
    pub async fn read(connection: &mut Connection, publication_name: &str) -> Outcome<Self> {
        let version = connection.get_version();
        let relations: Vec<Relation> = connection
            .json(&adapt_query(include_str!("relations.sql"), version))
            .await?;
        let relations = relations.into_iter().map(|relation| (relation.oid, relation)).collect();
        let publication_sql = adapt_query(include_str!("publication.sql"), version);
        let publication = connection
            .json(&publication_sql.replace("$1", &escape_literal(publication_name)))
            .await?;
        Ok(Self {
            relations,
            publication_name: publication_name.to_owned(),
            publication,
        })
    }

    pub fn get_publication_oid(&self) -> Option<Oid> {
        self.publication.as_ref().map(|publication| publication.oid)
    }

    /// The row of `pg_publication_rel` that lists `relation`.
    pub fn find_member_row(&self, relation: Oid) -> Option<Oid> {
        self.publication
            .as_ref()?
            .tables
            .get(&relation)
            .map(|member| member.oid)
    }

    pub fn list_members(&self) -> impl Iterator<Item = &Relation> {
        self.relations
            .values()
            .filter(|relation| self.find_member_row(relation.oid).is_some())
    }

    /// `None` unless cdcbench wrote the publication's comment.
    pub fn parse_comment(&self) -> Option<PublicationComment> {
        PublicationComment::parse(self.publication.as_ref()?.comment.as_deref()?)
    }
}
