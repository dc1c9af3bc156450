"""Describes a database's schema as lines of text, so that two schemas can be compared."""

import psycopg

_STRUCTURE = r"""
WITH relations AS (SELECT * FROM pg_class WHERE relnamespace = 'public'::regnamespace)
SELECT concat_ws(' ', 'table', relname, nullif(relpersistence, 'p'), reloptions)
FROM relations WHERE relkind IN ('r', 'p')
UNION ALL
SELECT concat_ws(' ', 'view', relname, pg_get_viewdef(oid)) FROM relations WHERE relkind IN ('v', 'm')
UNION ALL
SELECT concat_ws(' ', 'column', relname || '.' || attname, format_type(atttypid, atttypmod),
                 CASE WHEN attnotnull THEN 'NOT NULL' END, 'DEFAULT ' || pg_get_expr(adbin, adrelid),
                 'IDENTITY ' || nullif(attidentity::text, ''), 'GENERATED ' || nullif(attgenerated::text, ''),
                 'COLLATE ' || nullif(attcollation, typcollation)::regcollation,
                 'STORAGE ' || nullif(attstorage, typstorage)::text, 'COMPRESSION ' || nullif(attcompression::text, ''))
FROM relations JOIN pg_attribute ON attrelid = relations.oid JOIN pg_type ON pg_type.oid = atttypid
LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped
UNION ALL
SELECT concat_ws(' ', 'constraint', relname, pg_get_constraintdef(pg_constraint.oid))
FROM relations JOIN pg_constraint ON conrelid = relations.oid WHERE contype <> 'n'
UNION ALL
SELECT regexp_replace(pg_get_indexdef(oid), 'INDEX \S+ ON public\.', 'INDEX ON ')
FROM relations WHERE relkind IN ('i', 'I')
UNION ALL
SELECT concat_ws(' ', 'sequence', relname, seqtypid::regtype, seqstart, seqincrement, seqmax)
FROM relations JOIN pg_sequence ON seqrelid = relations.oid
UNION ALL
SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
UNION ALL
SELECT regexp_replace(pg_get_functiondef(oid), '--[^\n]*', '', 'g') FROM pg_proc
WHERE pronamespace = 'public'::regnamespace AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')
"""


def structure(url):
    """Leaves out comments, layout, the order of columns, and the names of indexes and constraints."""
    with psycopg.connect(url) as connection:
        return sorted(" ".join(line.split()) for (line,) in connection.execute(_STRUCTURE))
