//! The catalog queries by which the generator learns a schema.

use crate::database::GeneratorQueries;

pub const QUERIES: GeneratorQueries = GeneratorQueries {
    columns: "
        SELECT table_name, column_name, data_type, column_type, character_maximum_length, character_set_name,
               numeric_precision, numeric_scale, datetime_precision, is_nullable, column_default, extra
        FROM information_schema.columns
        WHERE table_schema = ? AND extra NOT REGEXP '(VIRTUAL|STORED) GENERATED' ORDER BY ordinal_position",
    // Only MySQL 8 has the column `expression`.
    unique_indexes: "
        SELECT * FROM information_schema.statistics
        WHERE table_schema = ? AND non_unique = 0 ORDER BY table_name, index_name, seq_in_index",
    foreign_keys: "
        SELECT k.table_name, k.constraint_name, k.column_name, k.referenced_column_name AS parent_column,
               IF(k.referenced_table_schema = k.table_schema, k.referenced_table_name, NULL) AS parent_table,
               r.delete_rule IN ('CASCADE', 'SET NULL') AS cascades
        FROM information_schema.key_column_usage k
        JOIN information_schema.referential_constraints r
          ON r.table_name = k.table_name AND r.constraint_name = k.constraint_name
        WHERE k.table_schema = ? AND r.constraint_schema = ? AND k.referenced_table_name IS NOT NULL
        ORDER BY k.table_name, k.constraint_name, k.ordinal_position",
    expressions: "
        SELECT table_name, generation_expression FROM information_schema.columns
        WHERE table_schema = ? AND generation_expression <> ''
        UNION
        SELECT table_name, concat_ws(' ', partition_expression, subpartition_expression)
        FROM information_schema.partitions WHERE table_schema = ? AND partition_name IS NOT NULL",
    // A RANGE partition has only an upper bound here.
    partition_bounds: "
        SELECT DISTINCT table_name, partition_expression, partition_description FROM information_schema.partitions
        WHERE table_schema = ? AND partition_method IN ('LIST', 'LIST COLUMNS')",
    checks: "
        SELECT t.table_name, c.check_clause FROM information_schema.check_constraints c
        JOIN information_schema.table_constraints t ON t.constraint_name = c.constraint_name
        WHERE c.constraint_schema = ? AND t.table_schema = ? AND t.constraint_type = 'CHECK'
          AND c.check_clause NOT LIKE 'json_valid(%'",
    triggers: "
        SELECT event_object_table, action_statement FROM information_schema.triggers
        WHERE event_object_schema = ? AND action_timing = 'BEFORE'",
};
