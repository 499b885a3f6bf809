"""The queries that read PostgreSQL's catalog. They need version 13 or later, and no privilege."""

# Objects that come with PostgreSQL have smaller ids.
_FIRST_USER_ID = 16384
_C_LANGUAGE = 13  # SQL and the procedural languages have larger ids

# With row security off, a query that a policy would filter fails instead of showing fewer rows.
START = """
SELECT pg_current_snapshot()::text, pg_is_in_recovery(),
    set_config('row_security', 'off', true), set_config('lock_timeout', '500ms', true)
"""

TABLE = """
SELECT c.oid, format('%I.%I', n.nspname, c.relname), c.relkind::text,
    c.relhassubclass,
    c.relhasrules
    OR EXISTS (SELECT FROM pg_trigger WHERE NOT tgisinternal AND tgrelid = ANY (
        c.oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid)))),
    cardinality(parse_ident($1::text)) = 1 AND EXISTS (
        SELECT FROM pg_class twin WHERE twin.relname = c.relname AND twin.oid <> c.oid)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = to_regclass($1::text)
"""

LINKS = """
SELECT n.nspname::text, parent.relname::text, attname::text, confdeltype::text, confupdtype::text
FROM pg_constraint JOIN pg_class parent ON parent.oid = confrelid
    JOIN pg_namespace n ON n.oid = parent.relnamespace
    JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
WHERE conrelid = to_regclass($1::text)
"""

_BEFORE_EACH_ROW = 0b11  # in a trigger's type
_ASSIGNED = r'(?:^|;|begin|then|else)\s*new\."?(\w+)"?\s*:?='  # as in NEW.updated_at := now()

# An identity or a generated column gets a default that is never evaluated.
COLUMNS = f"""
SELECT attname::text, format_type(atttypid, atttypmod),
    CASE WHEN attidentity <> '' OR attgenerated <> '' THEN 'nextval(NULL)'
        ELSE coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0), 'NULL') END,
    attnotnull,
    EXISTS (SELECT FROM pg_index i JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am
        ON am.oid = relam AND amname = 'btree'
        WHERE indrelid = attrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])),
    atttypid IN ('timestamptz'::regtype, 'timetz'::regtype, 'tstzrange'::regtype),
    attgenerated <> '',
    lower(attname) IN (SELECT lower((regexp_matches(prosrc, '{_ASSIGNED}', 'gin'))[1])
        FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
        WHERE tgrelid = $1::oid AND tgtype & {_BEFORE_EACH_ROW} = {_BEFORE_EACH_ROW}),
    atttypid >= {_FIRST_USER_ID}
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""

# Each unique index or exclusion constraint: its name, its parts, its condition, whether its parts
# are all columns, and whether it treats rows as the same just when those are equal.
KEYS = """
SELECT relname::text,
    ARRAY(SELECT coalesce(attname::text, pg_get_indexdef(indexrelid, part + 1, false))
        FROM generate_series(0, indnkeyatts - 1) AS part
        LEFT JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[part]) ORDER BY part),
    pg_get_expr(indpred, indrelid), indexprs IS NULL,
    indisunique AND indisvalid AND to_jsonb(i) ->> 'indnullsnotdistinct' IS DISTINCT FROM 'true'
FROM pg_index i JOIN pg_class c ON c.oid = indexrelid
WHERE indrelid = $1::oid AND (indisunique OR indisexclusion) ORDER BY indisprimary DESC, relname
"""

LAST_PAGE = """
SELECT greatest(pg_relation_size($1::text::regclass) / current_setting('block_size')::int - 1, 0)
"""

# A user's function can be labelled immutable and still have an effect, so its label is not trusted.
_IS_IMPURE = f"""(p.provolatile = 'v' OR p.oid >= {_FIRST_USER_ID} AND NOT EXISTS (
    SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e'))
"""

# For each name that can run code: in which use, and its definition if that can be examined.
# A function of one argument can also be called as (argument).name. The definition of a type is
# the types that it is made of, with a domain's checks. That of a table is its partitions.
CODE = f"""
SELECT proname::text, use, NULL FROM pg_proc p, (VALUES ('called'), ('after a dot')) AS uses (use)
    WHERE proname = ANY ($1::text[]::name[]) AND {_IS_IMPURE}
        AND (proname, p.oid < {_FIRST_USER_ID}) <> ('clock_timestamp', true)
        AND (use = 'called' OR pronargs > 0 AND pronargs - pronargdefaults <= 1
            AND proargtypes[0] <> 'internal'::regtype)
UNION ALL SELECT relname::text, 'named', CASE WHEN relkind = 'v' THEN pg_get_viewdef(r.oid)
        WHEN relkind <> 'f' THEN (SELECT coalesce(string_agg(quote_ident(child.relname), ' '), '')
            FROM pg_inherits JOIN pg_class child ON child.oid = inhrelid
            WHERE inhparent = r.oid AND (child.relkind = 'f' OR child.relhassubclass)) END
    FROM pg_class r
    WHERE relname = ANY ($1::text[]::name[]) AND (relkind IN ('v', 'f') OR relhassubclass)
UNION ALL SELECT typname::text, CASE typtype WHEN 'c' THEN 'cast to' ELSE 'named' END, concat(
        (SELECT string_agg('::' || quote_ident(part.typname), ' ') FROM pg_type part
            WHERE part.oid >= {_FIRST_USER_ID} AND part.oid = ANY (ARRAY[t.typbasetype, t.typelem]
                || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid)
                || ARRAY(SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid))), ' ',
        (SELECT string_agg(pg_get_constraintdef(oid), ' ') FROM pg_constraint
            WHERE contypid = t.oid))
    FROM pg_type t WHERE typname = ANY ($1::text[]::name[]) AND oid >= {_FIRST_USER_ID}
"""

SET_FUNCTIONS = "SELECT 1 FROM pg_proc WHERE proname = ANY ($1::text[]::name[]) AND proretset"

# A cast can be implicit, and words such as IN, LIKE and ORDER BY call operators with no sign.
# An impure one of these is listed as the empty operator, which is in every text.
IMPURE_OPERATORS = f"""
SELECT CASE WHEN oprname ~ '^([<>=]=?|<>|!?~~?[*]?)$' THEN '' ELSE oprname::text END
    FROM pg_operator o JOIN pg_proc p ON p.oid = oprcode
    WHERE o.oid >= {_FIRST_USER_ID} AND {_IS_IMPURE}
UNION SELECT '' FROM pg_cast c JOIN pg_proc p ON p.oid = castfunc
    WHERE c.oid >= {_FIRST_USER_ID} AND p.prolang > {_C_LANGUAGE} AND {_IS_IMPURE}
"""

_RELATION = "pg_class r JOIN pg_namespace n ON n.oid = r.relnamespace"
_COLUMN = f"{_RELATION} JOIN pg_attribute a ON attrelid = r.oid AND NOT attisdropped"
_TYPE = "pg_type t JOIN pg_namespace n ON n.oid = typnamespace"


def _of_a_table(name: str, entries: str, table: str) -> str:
    joined = f"{_RELATION} JOIN {entries} e ON {table} = r.oid"
    return f"SELECT nspname, relname, {name}, e.oid, e.xmin FROM {joined}"


_RELATIONS = f"SELECT nspname, NULL, relname, r.oid, r.xmin FROM {_RELATION}"
_COLUMNS = f"SELECT nspname, relname, attname, (r.oid, attnum), a.xmin FROM {_COLUMN}"
_TYPES = f"SELECT nspname, NULL, typname, t.oid, t.xmin FROM {_TYPE}"
_FUNCTIONS = """SELECT nspname, NULL, proname, p.oid, p.xmin
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace"""

# For each kind of entry: its schema, parent, name, identity and version. Replacing a view rewrites
# its rule, and not always its row in pg_class.
ENTRIES = {
    "relation": _RELATIONS,
    "table": _RELATIONS,
    "materialized view": _RELATIONS,
    "sequence": _RELATIONS,
    "row security": f"{_RELATIONS} WHERE relrowsecurity",
    "view": f"""SELECT nspname, NULL, relname, r.oid, (r.xmin, e.xmin)
        FROM {_RELATION} JOIN pg_rewrite e ON ev_class = r.oid""",
    "index": f"""SELECT nspname, r.relname, e.relname, e.oid, e.oid FROM {_RELATION}
        JOIN pg_index ON indrelid = r.oid JOIN pg_class e ON e.oid = indexrelid""",
    "column": _COLUMNS,
    "not null": f"{_COLUMNS} WHERE attnotnull",
    "default": f"""SELECT nspname, relname, attname, e.oid, e.xmin
        FROM {_COLUMN} JOIN pg_attrdef e ON (adrelid, adnum) = (r.oid, attnum)""",
    "comment": f"""SELECT nspname, relname, coalesce(attname, ''), (r.oid, objsubid), e.xmin
        FROM {_RELATION} JOIN pg_description e ON objoid = r.oid AND classoid = r.tableoid
        LEFT JOIN pg_attribute ON (attrelid, attnum) = (r.oid, objsubid)""",
    "constraint": _of_a_table("conname", "pg_constraint", "conrelid"),
    "trigger": _of_a_table("tgname", "pg_trigger", "tgrelid"),
    "policy": _of_a_table("polname", "pg_policy", "polrelid"),
    "partition": f"""SELECT nspname, parent.relname, r.relname, r.oid, r.oid FROM {_RELATION}
        JOIN pg_inherits ON inhrelid = r.oid JOIN pg_class parent ON parent.oid = inhparent""",
    "type": _TYPES,
    "domain": _TYPES,
    "label": f"""SELECT nspname, typname, enumlabel, e.oid, e.xmin
        FROM {_TYPE} JOIN pg_enum e ON enumtypid = t.oid""",
    "function": _FUNCTIONS,
    "procedure": _FUNCTIONS,
    "schema": "SELECT NULL, NULL, nspname, oid, xmin FROM pg_namespace",
    "role": "SELECT NULL, NULL, rolname, oid, oid FROM pg_roles",
    "extension": "SELECT NULL, NULL, extname, oid, xmin FROM pg_extension",
}
