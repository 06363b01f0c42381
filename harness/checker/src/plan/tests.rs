use super::*;

fn create_rules(tables: &str) -> Rules {
    Rules::new(Selector::parse(tables).unwrap())
}

fn create_route(source: &str, sink: &str, replace_symbol: Option<&str>) -> Route {
    Route {
        source: SourcePattern::parse(source).unwrap(),
        sink: SinkTemplate::parse(sink, replace_symbol).unwrap(),
    }
}

fn create_transform(tables: &str, projection: &str, filter: Option<&str>) -> Transform {
    Transform {
        tables: Selector::parse(tables).unwrap(),
        projection: Projection::parse(projection).unwrap(),
        filter: filter.map(|text| Filter::parse(text).unwrap()),
        primary_keys: None,
        soft_delete: false,
    }
}

fn list_targets(rules: &Rules, schema: &str, table: &str) -> Vec<String> {
    let mappings = Plan::from_rules(rules.clone()).list_mappings(&TableName::new(schema, table));
    mappings.iter().map(|mapping| mapping.target.to_string()).collect()
}

#[test]
fn patterns_match_whole_names_in_either_case_less_exclusions() {
    let mut rules = create_rules(r"app\.*.order_[0-9]{1,2}, crm.\.*");
    rules.excluded_tables = Selector::parse("crm.tmp").unwrap();

    assert_eq!(list_targets(&rules, "App1", "ORDER_12"), ["App1.ORDER_12"]);
    assert_eq!(list_targets(&rules, "crm", "tmp2"), ["crm.tmp2"]);
    assert!(list_targets(&rules, "app1", "order_123").is_empty());
    assert!(list_targets(&rules, "crm", "tmp").is_empty());
}

#[test]
fn every_matching_route_gets_a_copy_unless_only_the_first_is_asked_for() {
    let mut rules = create_rules(r"\.*.\.*");
    rules.routes = vec![
        create_route(r"shop_(\d+).order, shop_1.order_item", "ods.all_$1_x", None),
        create_route(r"shop_1.\.*", "raw.t_<>", Some("<>")),
    ];

    assert_eq!(list_targets(&rules, "shop_1", "order"), ["ods.all_1_x", "raw.t_order"]);
    assert_eq!(list_targets(&rules, "Shop_1", "order"), ["Shop_1.order"]);
    assert!(list_targets(&rules, "mysql", "user").is_empty());

    rules.route_mode = RouteMode::FirstMatch;
    assert_eq!(list_targets(&rules, "shop_1", "order"), ["ods.all_1_x"]);
}

#[test]
fn a_later_stage_sees_the_tables_under_the_names_that_the_earlier_one_gives() {
    let mut capture_rules = create_rules(r"shop.\.*");
    capture_rules.routes = vec![create_route("shop.orders", "ods.sales", None)];
    let mut apply_rules = create_rules(r"ods.\.*, shop.items, crm.leads");
    apply_rules.transforms = vec![create_transform("ods.sales", "id", Some("id > 1"))];
    let plan = Plan::from_rules(apply_rules).prepend_stage(&Plan::from_rules(capture_rules));
    let tables = [
        ("shop", "orders"),
        ("shop", "items"),
        ("shop", "audit"),
        ("crm", "leads"),
    ];
    let tables = tables.map(|(schema, name)| TableName::new(schema, name));

    let mappings = Vec::from_iter(tables.iter().flat_map(|table| plan.list_mappings(table)));

    let [orders, items] = &mappings[..] else {
        panic!("expected 2 mappings, got {}", mappings.len());
    };
    assert_eq!(orders.target, TableName::new("ods", "sales"));
    assert!(orders.filtered && orders.is_changed_by_earlier_stage);
    assert_eq!(items.target, tables[1]);
    assert!(!items.filtered && !items.is_changed_by_earlier_stage);
    assert_eq!(plan.find_unmatched_entries(&tables), ["crm.leads"]);
    assert_eq!(plan.find_unused_rules(&tables), []);
}

#[test]
fn an_unrouted_postgres_table_maps_to_the_database_named_after_its_schema() {
    let mut rules = create_rules(r"pg.\.*.\.*");
    rules.postgres_database = rules.tables.get_postgres_database().ok();
    rules.routes = vec![create_route("pg.sales.t", "ods.t", None)];
    assert_eq!(list_targets(&rules, "sales", "t"), ["sales.t"]);

    rules.ids_include_database = true;
    assert_eq!(list_targets(&rules, "sales", "t"), ["ods.t"]);
}

#[test]
fn a_mapping_names_only_columns_that_arrive_unchanged() {
    let mut rules = create_rules(r"db.\.*");
    rules.transforms = vec![
        create_transform("db.a", r"\*, v + 1 AS v", Some("v > 1")),
        create_transform(r"db.\.*", "id AS `key`", None),
    ];
    let plan = Plan::from_rules(rules);

    let with_wildcard = plan.list_mappings(&TableName::new("db", "a")).remove(0);
    assert_eq!(with_wildcard.column("id").as_deref(), Some("id"));
    assert_eq!(with_wildcard.column("v"), None);
    assert!(with_wildcard.filtered);

    let with_alias = plan.list_mappings(&TableName::new("db", "b")).remove(0);
    assert_eq!(with_alias.column("id").as_deref(), Some("key"));
    assert_eq!(with_alias.column("v"), None);
    assert!(!with_alias.filtered);
}

#[test]
fn a_table_must_match_the_patterns_and_pass_the_filter() {
    let plan = Plan::from_rules(create_rules(r"db.\.*")).restrict_tables(Arc::new(|table| table.name == "captured"));
    let is_selected = |schema, name| !plan.list_mappings(&TableName::new(schema, name)).is_empty();

    assert!(is_selected("db", "captured"));
    assert!(!is_selected("db", "other"));
    assert!(!is_selected("other", "captured"));
}
