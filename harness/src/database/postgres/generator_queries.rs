//! The catalog queries by which the generator learns a schema.

use crate::database::GeneratorQueries;

pub const QUERIES: GeneratorQueries = GeneratorQueries {
    columns: "
        SELECT table_name, column_name, udt_name AS data_type, character_maximum_length,
               current_setting('server_encoding') AS character_set_name,
               numeric_precision, numeric_scale, datetime_precision, is_nullable, column_default,
               CASE is_identity WHEN 'YES' THEN 'auto_increment' END AS extra,
               (domain_name IS NOT NULL)::int AS is_constrained,
               (SELECT string_agg(quote_literal(enumlabel), ',' ORDER BY enumsortorder)
                FROM pg_enum JOIN pg_type t ON t.oid = enumtypid JOIN pg_namespace n ON n.oid = t.typnamespace
                WHERE t.typname = udt_name AND n.nspname = udt_schema) AS column_type
        FROM information_schema.columns
        WHERE table_schema = ? AND is_generated = 'NEVER' ORDER BY ordinal_position",
    unique_indexes: "
        SELECT c.relname AS table_name, a.attname AS column_name, pg_get_expr(i.indexprs, c.oid) AS expression,
               CASE WHEN i.indisprimary THEN 'PRIMARY' ELSE i.indexrelid::text END AS index_name
        FROM pg_index i JOIN pg_class c ON c.oid = i.indrelid JOIN pg_namespace n ON n.oid = c.relnamespace
        CROSS JOIN unnest(i.indkey) WITH ORDINALITY AS k(attnum, position)
        LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.attnum
        WHERE n.nspname = ? AND i.indisunique AND k.position <= i.indnkeyatts ORDER BY i.indexrelid, k.position",
    foreign_keys: "
        SELECT c.relname AS table_name, f.conname AS constraint_name, a.attname AS column_name,
               CASE WHEN p.relnamespace = c.relnamespace THEN p.relname END AS parent_table,
               b.attname AS parent_column, (f.confdeltype IN ('c', 'n'))::int AS cascades
        FROM pg_constraint f JOIN pg_class c ON c.oid = f.conrelid JOIN pg_class p ON p.oid = f.confrelid
        JOIN pg_namespace n ON n.oid = c.relnamespace
        CROSS JOIN unnest(f.conkey, f.confkey) WITH ORDINALITY AS k(attnum, parent_attnum, position)
        JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.attnum
        JOIN pg_attribute b ON b.attrelid = p.oid AND b.attnum = k.parent_attnum
        WHERE n.nspname = ? AND f.contype = 'f' AND f.conparentid = 0 ORDER BY f.oid, k.position",
    expressions: "
        SELECT table_name::text, generation_expression::text FROM information_schema.columns
        WHERE table_schema = ? AND is_generated <> 'NEVER'
        UNION
        SELECT root.relname::text, pg_get_partkeydef(c.oid) FROM pg_class c
        JOIN pg_class root ON root.oid = pg_partition_root(c.oid) JOIN pg_namespace n ON n.oid = root.relnamespace
        WHERE n.nspname = ? AND c.relkind = 'p'",
    partition_bounds: "
        SELECT root.relname, a.attname, split_part(pg_get_expr(c.relpartbound, c.oid), ') TO (', 1)
        FROM pg_partitioned_table p JOIN pg_inherits i ON i.inhparent = p.partrelid JOIN pg_class c ON c.oid = i.inhrelid
        JOIN pg_attribute a ON a.attrelid = p.partrelid AND a.attnum = p.partattrs[0]
        JOIN pg_class root ON root.oid = pg_partition_root(c.oid) JOIN pg_namespace n ON n.oid = root.relnamespace
        WHERE n.nspname = ? AND p.partnatts = 1 AND p.partstrat <> 'h'",
    checks: "
        SELECT c.relname, pg_get_constraintdef(k.oid) FROM pg_constraint k
        JOIN pg_class c ON c.oid = coalesce(pg_partition_root(k.conrelid), k.conrelid)
        JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = ? AND k.contype IN ('c', 'x')",
    // In `tgtype`, 1 is FOR EACH ROW and 2 is BEFORE. Each argument ends in a zero byte.
    triggers: r"
        SELECT c.relname, p.prosrc, replace(encode(t.tgargs, 'escape'), '\000', ' ') FROM pg_trigger t
        JOIN pg_proc p ON p.oid = t.tgfoid JOIN pg_class c ON c.oid = coalesce(pg_partition_root(t.tgrelid), t.tgrelid)
        JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = ? AND t.tgtype & 3 = 3",
};
