-- For each requested table, a TableDefinition and its columns' defaults by name, both as JSON.
SET LOCAL jit = off;
WITH actions (code, action) AS (
    VALUES ('a', 'NO ACTION'), ('r', 'RESTRICT'), ('c', 'CASCADE'), ('n', 'SET NULL'), ('d', 'SET DEFAULT')
)
SELECT
    json_build_object(
        'name', json_build_array(n.nspname, c.relname),
        'columns', columns.list,
        'unique_keys', unique_keys.list,
        'foreign_keys', foreign_keys.list,
        'partitioning', CASE WHEN c.relkind = 'p' THEN
            json_build_object('columns', partition_key.list, 'partitions', leaves.list) END,
        'storage', json_build_object('postgres',
            json_build_object('is_unlogged', c.relpersistence = 'u', 'replica_identity', c.relreplident)),
        'estimated_row_count', leaves.row_count,
        'estimated_row_bytes', leaves.row_bytes),
    (SELECT coalesce(json_object_agg(a.attname, pg_get_expr(d.adbin, d.adrelid)), '{}')
     FROM pg_attrdef d JOIN pg_attribute a ON a.attrelid = d.adrelid AND a.attnum = d.adnum
     WHERE d.adrelid = c.oid AND a.attgenerated = '')
FROM json_to_recordset(:table_names) requested (schema text, name text)
JOIN pg_namespace n ON n.nspname = requested.schema
JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = requested.name::name

CROSS JOIN LATERAL (
    SELECT coalesce(json_agg(json_build_object(
        'name', a.attname,
        'type_name', CASE WHEN t.typtype = 'e' THEN quote_ident(t.typname)
                          WHEN traits.is_built_in THEN format_type(t.oid, base.modifier) ELSE 'text' END
                     || CASE WHEN base.is_array THEN '[]' ELSE '' END,
        'base_type', CASE WHEN base.is_array THEN 'array' WHEN t.typtype = 'e' THEN 'enum'
                          WHEN traits.is_built_in THEN t.typname ELSE 'text' END,
        'enumeration', CASE WHEN t.typtype = 'e' THEN json_build_object(
            'name', t.typname, 'label_count', (SELECT count(*) FROM pg_enum WHERE enumtypid = t.oid)) END,
        'replaced_type', CASE WHEN t.typtype <> 'e' AND NOT traits.is_built_in THEN t.typname END,
        'collation', CASE WHEN traits.has_portable_collation THEN l.collname END,
        'replaced_collation', CASE WHEN NOT traits.has_portable_collation THEN l.collname END,
        'is_nullable', NOT a.attnotnull,
        'value_source', CASE WHEN a.attgenerated = 's' THEN 'stored' WHEN a.attgenerated = 'v' THEN 'virtual'
                             WHEN a.attidentity = 'a' THEN 'identity_always'
                             WHEN a.attidentity = 'd' THEN 'identity_by_default' ELSE 'no_default' END
    ) ORDER BY a.attnum), '[]') AS list
    FROM pg_attribute a
    -- The type below all domains and arrays.
    CROSS JOIN LATERAL (
        WITH RECURSIVE layers (type_id, modifier, is_array, depth) AS (
            SELECT a.atttypid, a.atttypmod, false, 0
            UNION ALL
            SELECT CASE WHEN typtype = 'd' THEN typbasetype ELSE typelem END,
                   CASE WHEN typtype = 'd' THEN typtypmod ELSE modifier END, is_array OR typtype <> 'd', depth + 1
            FROM layers JOIN pg_type ON oid = type_id WHERE typtype = 'd' OR (typcategory = 'A' AND typelem <> 0)
        )
        SELECT * FROM layers ORDER BY depth DESC LIMIT 1
    ) base
    JOIN pg_type t ON t.oid = base.type_id
    LEFT JOIN pg_collation l ON l.oid = a.attcollation AND l.oid <> t.typcollation
    CROSS JOIN LATERAL (
        SELECT t.typnamespace = 'pg_catalog'::regnamespace AS is_built_in,
               l.collnamespace = 'pg_catalog'::regnamespace
                   AND (l.collprovider = 'i' OR l.collname IN ('C', 'POSIX', 'ucs_basic')) AS has_portable_collation
    ) traits
    WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
) columns

CROSS JOIN LATERAL (
    SELECT coalesce(json_agg(json_build_object(
        'parts', (SELECT json_agg(json_build_object('column', a.attname) ORDER BY part.position)
                  FROM unnest(i.indkey::int2[]) WITH ORDINALITY part (number, position)
                  JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = part.number
                  WHERE part.position <= i.indnkeyatts),
        'is_primary', i.indisprimary,
        'is_deferrable', NOT i.indimmediate,
        'is_replica_identity', i.indisreplident
    ) ORDER BY i.indisprimary DESC, i.indisreplident DESC, i.indexrelid), '[]') AS list
    FROM pg_index i
    WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
) unique_keys

CROSS JOIN LATERAL (
    SELECT coalesce(json_agg(json_build_object(
        'columns', pairs.columns,
        'parent', json_build_array(pn.nspname, p.relname),
        'parent_columns', pairs.parent_columns,
        'on_delete', (SELECT action FROM actions WHERE code = f.confdeltype::text),
        'on_update', (SELECT action FROM actions WHERE code = f.confupdtype::text)
    ) ORDER BY f.oid), '[]') AS list
    FROM pg_constraint f JOIN pg_class p ON p.oid = f.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
    CROSS JOIN LATERAL (
        SELECT json_agg(a.attname ORDER BY pair.position) AS columns,
               json_agg(pa.attname ORDER BY pair.position) AS parent_columns
        FROM unnest(f.conkey, f.confkey) WITH ORDINALITY pair (number, parent_number, position)
        JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = pair.number
        JOIN pg_attribute pa ON pa.attrelid = p.oid AND pa.attnum = pair.parent_number
    ) pairs
    WHERE f.conrelid = c.oid AND f.contype = 'f' AND f.conparentid = 0
) foreign_keys

CROSS JOIN LATERAL (
    SELECT coalesce(json_agg(a.attname ORDER BY a.attnum), '[]') AS list
    FROM pg_partitioned_table k JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (k.partattrs::int2[])
    WHERE k.partrelid = c.oid
) partition_key

-- A table that is not partitioned is its own only leaf.
CROSS JOIN LATERAL (
    SELECT coalesce(json_agg(json_build_object('name', leaf.relname, 'has_full_identity', leaf.relreplident = 'f')
                             ORDER BY leaf.relname), '[]') AS list,
           coalesce(sum(tuples.live), 0)::bigint AS row_count,
           coalesce(sum(pg_table_size(leaf.oid)) / greatest(sum(tuples.live + tuples.dead), 100), 0)::bigint AS row_bytes
    FROM (SELECT relid::oid FROM pg_partition_tree(c.oid) UNION SELECT c.oid) tree
    JOIN pg_class leaf ON leaf.oid = tree.relid AND leaf.relkind = 'r'
    CROSS JOIN LATERAL (
        SELECT greatest(pg_stat_get_live_tuples(leaf.oid), leaf.reltuples) AS live,
               pg_stat_get_dead_tuples(leaf.oid) AS dead
    ) tuples
) leaves
