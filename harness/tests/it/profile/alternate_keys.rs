//! `profile` on shards that `primary-keys` merges on another key than their primary key.

use super::{assert_mentions, find_table, read_scenario, read_scenario_text, run_profile, run_scenario};
use crate::fixture::PipelineFixture;
use crate::support::{Finished, SourceKind};

const INDEXED_SKU: &str = "PRIMARY KEY (id), UNIQUE (sku)";
const UNINDEXED_SKU: &str = "PRIMARY KEY (id)";

/// Two shards of 20 rows. Each offset is that of `items_2` from `items_1`, so 0 gives equal values.
struct Shards {
    constraints: &'static str,
    id_offset: u32,
    sku_offset: u32,
    tenant_offset: u32,
}

impl Shards {
    fn format_table(&self, index: u32) -> String {
        let format_row = |number: u32| {
            let id = number + index * self.id_offset;
            let sku = number + index * self.sku_offset;
            format!("({id}, {}, 'secret{sku}', 0)", index * self.tenant_offset)
        };
        format!(
            "CREATE TABLE items_{number} (id INT, tenant INT NOT NULL, sku VARCHAR(20) NOT NULL, quantity INT, {});
             INSERT INTO items_{number} VALUES {};",
            self.constraints,
            Vec::from_iter((1..=20).map(format_row)).join(", "),
            number = index + 1
        )
    }

    /// Profiles a pipeline file that merges the shards on `primary_keys`.
    async fn profile(&self, kind: SourceKind, name: &str, primary_keys: &str) -> (PipelineFixture<'static>, Finished) {
        let mut fixture = PipelineFixture::create(kind, name, &(self.format_table(0) + &self.format_table(1))).await;
        let rules = format!(
            r"route: [{{source-table: '\.*.items_\d+', sink-table: merged.items}}]
transform: [{{source-table: '\.*.items_\d+', primary-keys: '{primary_keys}', primary-keys-are-unique: true}}]"
        );
        fixture.configure("", "sink.shards-are-disjoint: true", &rules);
        let finished = run_profile(
            &mut fixture,
            "pipeline.yaml",
            &["UPDATE items_1 SET quantity = 9".to_owned()],
        )
        .await;
        finished.exits(0);
        assert!(!read_scenario_text(&fixture).contains("secret"));
        (fixture, finished)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn equal_alternate_keys_fail_although_ids_are_disjoint() {
    let cases = [
        ("alternate_equal_indexed", INDEXED_SKU, "sku"),
        ("alternate_equal_unindexed", UNINDEXED_SKU, "sku"),
        (
            "alternate_equal_composite",
            "PRIMARY KEY (tenant, id), UNIQUE (tenant, sku)",
            "tenant, sku",
        ),
    ];
    for (name, constraints, primary_keys) in cases {
        let shards = Shards {
            constraints,
            id_offset: 100,
            sku_offset: 0,
            tenant_offset: 0,
        };
        let (fixture, _) = shards.profile(SourceKind::Mariadb, name, primary_keys).await;
        run_scenario(&fixture, "2s").await.exits(1);
        assert_eq!(fixture.directory.result()["runs"][0]["outcome"], "diverged", "{name}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn disjoint_alternate_keys_pass_although_ids_are_equal() {
    let cases = [
        ("alternate_disjoint_indexed", INDEXED_SKU, "sku"),
        ("alternate_disjoint_unindexed", UNINDEXED_SKU, "sku"),
        ("alternate_disjoint_composite", UNINDEXED_SKU, "id, tenant"),
    ];
    for (name, constraints, primary_keys) in cases {
        let shards = Shards {
            constraints,
            id_offset: 0,
            sku_offset: 100,
            tenant_offset: 1,
        };
        let (fixture, _) = shards.profile(SourceKind::Mariadb, name, primary_keys).await;
        run_scenario(&fixture, "45s").await.exits(0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn unique_keys_are_recorded_and_columns_with_duplicates_are_not() {
    for kind in [SourceKind::Mariadb, SourceKind::Mysql, SourceKind::Postgres] {
        let shards = Shards {
            constraints: INDEXED_SKU,
            id_offset: 0,
            sku_offset: 100,
            tenant_offset: 1,
        };
        let (fixture, finished) = shards.profile(kind, "alternate_duplicates", "tenant").await;

        let expected = serde_json::json!([{"columns": ["sku"], "sequence": {"start": 2, "step": 2}}]);
        assert_eq!(
            find_table(&read_scenario(&fixture), "items_2")["alternate_keys"],
            expected
        );
        assert_mentions(&finished, &["(tenant), which `primary-keys` names: its values repeat"]);
    }
}
