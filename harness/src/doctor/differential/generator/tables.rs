//! CREATE TABLE, as the replicator writes it and as a user writes a table for the replicator to feed.

use std::path::Path;

use cdcbench_replicator::config::{Destination, Pipeline};
use cdcbench_replicator::model::PipelineId;
use cdcbench_replicator::sink::{
    DorisColumn, DorisTable, DorisType, SHARD_COLUMN, Signature, SignatureDetails, plan, sql,
};

use super::{SequenceBuilder, StatementKind};

/// Nothing connects to these servers. The file only carries the table options.
const PIPELINE: &str = "
source: {type: mysql, hostname: source, username: cdc, tables: shop.orders}
sink: {type: doris, fenodes: 'doris:8030', username: cdc}
";

/// Values of `table.create.properties.*`, valid or not, whose effect does not depend on the cluster.
const PROPERTIES: [(&str, &str); 18] = [
    ("replication_num", "0"),
    ("replication_num", "1000"),
    ("replication_num", "one"),
    ("replication_allocation", "tag.location.default: 1"),
    ("light_schema_change", "false"),
    ("light_schema_change", "true"),
    ("enable_unique_key_merge_on_write", "false"),
    ("enable_unique_key_merge_on_write", "yes"),
    ("compression", "zstd"),
    ("compression", "rar"),
    ("store_row_column", "true"),
    ("disable_auto_compaction", "true"),
    ("estimate_partition_size", "1G"),
    ("estimate_partition_size", "0M"),
    ("function_column.sequence_type", "bigint"),
    ("function_column.sequence_col", "missing"),
    ("bloom_filter_columns", "missing"),
    ("no_such_property", "1"),
];

/// The one respect in which a table is unusual, so that a rejection has one cause.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Variation {
    None,
    ColumnName,
    Type,
    Key,
    Default,
    Property,
    UserTable,
}

impl SequenceBuilder {
    pub(super) fn add_create_table(&mut self) {
        let variation = match self.random.pick_in(0..20) {
            0..4 => Variation::ColumnName,
            4 => Variation::Type,
            5..7 => Variation::Key,
            7..9 => Variation::Default,
            9..11 => Variation::Property,
            11..14 => Variation::UserTable,
            _ => Variation::None,
        };
        self.generate_layout();
        let index = self.random.pick_in(0..self.layout.columns.len());
        let column = &mut self.layout.columns[index];
        match variation {
            Variation::ColumnName => column.name = self.random.generate_unusual_name(),
            Variation::Type => column.kind = self.random.generate_out_of_range_type(),
            Variation::Default => column.default = Some(self.random.generate_default(&column.kind)),
            Variation::Key => {
                let key_column = &mut self.layout.columns[0];
                key_column.kind = self.random.generate_type(false);
                key_column.nullable = self.random.is_chosen(0.5);
            }
            Variation::None | Variation::Property | Variation::UserTable => {}
        }
        let statement = match variation {
            Variation::UserTable => self.build_user_table(),
            Variation::Property => {
                let property = self.random.pick(&PROPERTIES);
                self.build_replicator_table(&self.table.clone(), Some(property))
            }
            _ => self.build_replicator_table(&self.table.clone(), None),
        };
        self.add_sql(StatementKind::CreateTable, statement);
    }

    fn generate_layout(&mut self) {
        for _ in 0..self.random.pick(&[1, 1, 1, 2, 3]) {
            self.push_column(true);
        }
        if self.random.is_chosen(0.2) {
            let column = self.push_column(true);
            column.name = SHARD_COLUMN.to_owned();
            column.kind = DorisType::Varchar { bytes: 1024 };
        }
        for _ in 0..self.random.pick(&[0, 1, 2, 3, 4, 5, 6]) {
            self.push_column(false);
        }
    }

    fn push_column(&mut self, is_key: bool) -> &mut DorisColumn {
        let column = self.generate_column(is_key);
        self.layout.columns.push_mut(column)
    }

    pub(super) fn generate_column(&mut self, is_key: bool) -> DorisColumn {
        let name = self.generate_column_name();
        DorisColumn {
            name,
            kind: self.random.generate_type(is_key),
            is_key,
            nullable: !is_key,
            default: None,
        }
    }

    pub(super) fn generate_column_name(&mut self) -> String {
        self.random
            .generate_plain_name(self.statements.len() * 10 + self.layout.columns.len())
    }

    pub(super) fn build_replicator_table(&mut self, table: &DorisTable, property: Option<(&str, &str)>) -> String {
        let mut pipeline = Pipeline::parse(PIPELINE, Path::new(""), &|_| None).expect("a valid pipeline file");
        let Destination::Doris(sink) = &mut pipeline.sink.destination else {
            unreachable!("the file has a Doris sink");
        };
        sink.buckets = self.random.pick(&[None, None, Some(1), Some(4)]);
        // One replica fits every cluster.
        let has_replicas = property.is_some_and(|(name, _)| name.starts_with("replication_"));
        let replicas = (!has_replicas).then_some(("replication_num", "1"));
        let properties = replicas.into_iter().chain(property);
        sink.table_properties = properties
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        let signature = self.generate_signature();
        let estimated_bytes = self.random.pick(&[None, Some(16_384), Some(3 << 30)]);
        let estimated_bytes = estimated_bytes.filter(|_| sink.buckets.is_none());
        plan::create_table(table, &self.layout, &signature, &pipeline, estimated_bytes)
    }

    pub(super) fn generate_signature(&mut self) -> Signature {
        let pipeline_id = format!("{:032x}", self.random.pick_in(0..u128::MAX));
        let details = SignatureDetails {
            pipeline_id: PipelineId::parse(&pipeline_id).expect("32 hexadecimal digits"),
            source_tables: self.random.pick_in(0..u64::MAX),
            own_columns: self.random.pick_in(0..u64::MAX),
            partition_id: self.random.pick(&[None, Some(10_001)]),
            has_history: self.random.is_chosen(0.5),
            is_joint: self.random.is_chosen(0.5),
            revision: self.random.pick_in(0..u64::MAX),
        };
        let source_address = self.random.pick(&["source.example:3306", "::1:5432"]).to_owned();
        Signature {
            source_address,
            details: Some(details),
        }
    }

    /// It has what the replicator never creates: comments, NOT NULL values, computed defaults and other models.
    fn build_user_table(&mut self) -> String {
        let mut definitions = Vec::new();
        for column in &mut self.layout.columns {
            column.nullable = self.random.is_chosen(0.6);
            let computed_default = match column.kind {
                DorisType::DateTime { precision: 0 } => Some("CURRENT_TIMESTAMP".to_owned()),
                DorisType::DateTime { precision } => Some(format!("CURRENT_TIMESTAMP({precision})")),
                DorisType::Date => Some("CURRENT_DATE".to_owned()),
                _ => None,
            };
            column.default = computed_default.filter(|_| self.random.is_chosen(0.5));
            let mut definition = sql::definition(column);
            if let Some(function) = column.default.as_ref().filter(|_| self.random.is_chosen(0.4)) {
                definition += &format!(" ON UPDATE {function}");
            }
            if self.random.is_chosen(0.3) {
                definition += &format!(" COMMENT {}", sql::text(&self.random.generate_comment()));
            }
            definitions.push(definition);
        }
        let key = sql::names(self.layout.key());
        let first_key = sql::names(self.layout.key().take(1));
        // The replicator describes a table of another model, but never deletes a shard from it.
        let model = if !self.layout.has_shard() && self.random.is_chosen(0.25) {
            "DUPLICATE"
        } else {
            "UNIQUE"
        };
        format!(
            "CREATE TABLE {} ({}) {model} KEY({key}) DISTRIBUTED BY HASH({first_key}) BUCKETS 2 \
             PROPERTIES ('replication_num' = '1')",
            sql::table(&self.table),
            definitions.join(", ")
        )
    }
}
