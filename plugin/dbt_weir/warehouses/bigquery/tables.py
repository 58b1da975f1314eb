"""Describes, clones and rewrites tables, keeping their partitioning, clustering, options and grants."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from dbt_weir.warehouses.bigquery.client import Client, Resource, find, table_resource
from dbt_weir.warehouses.catalog import Column, Definition, Table
from dbt_weir.warehouses.connection import Connection, QueryError, Writer
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.relation import Relation, Schema

# The REST API uses the names of legacy SQL.
_TYPE_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}
# The length or the precision of a type, which a CAST may not have.
_PARAMETERS = re.compile(r"\([\d, ]+\)")
_INGESTION_TIME = "_PARTITIONTIME"
_MILLISECONDS_A_DAY = 86_400_000


def columns(engine: Engine, connection: Connection, table: Relation) -> list[Column]:
    if resource := table_resource(connection, table):
        return _columns(engine, resource)
    raise QueryError(f"{table} does not exist")


def listed(engine: Engine, connection: Connection, schema: Schema) -> Iterator[Table]:
    """Each dataset has its own INFORMATION_SCHEMA. One query of it is quicker than an API call for each table."""
    if not find(connection, lambda client: client.google.get_dataset(client.dataset_id(schema), retry=client.retry)):
        return
    rows = connection.query(f"""
        select table_catalog, table_name, table_type, column_name, data_type, is_nullable
        from {schema}.INFORMATION_SCHEMA.COLUMNS
        join {schema}.INFORMATION_SCHEMA.TABLES using (table_catalog, table_name)
        where is_hidden = 'NO' order by ordinal_position
    """)
    found, required = defaultdict(list), defaultdict(set)
    for project, name, kind, column, data_type, nullable in rows:
        found[project, name, kind].append(Column(column, _PARAMETERS.sub("", data_type)))
        if nullable == "NO":
            required[name].add(column)
    for (project, name, kind), its_columns in found.items():
        relation = engine.relation(project, schema.name, name)
        yield Table(relation, kind == "VIEW", its_columns, frozenset(required[name]))


def definition(engine: Engine, connection: Connection, relation: Relation) -> Definition | None:
    resource = table_resource(connection, relation)
    if resource is None:
        return None
    kind, options, grants = resource["type"].lower(), _options(engine, resource), _grants(engine, connection, relation)
    extras = [f"alter {kind} {relation} set {options}"] if options else []
    extras += (f"grant {role} on {kind} {relation} to {members}" for role, members in grants)
    if kind == "view":
        return Definition(kind, f"create view {relation} as\n{resource['view']['query']}", (), extras)
    return Definition(kind, "", _columns(engine, resource), extras)


def any_partition(engine: Engine, connection: Connection, table: Relation) -> str | None:
    return _any_partition(engine, table_resource(connection, table, or_denied=True) or {})


def clone(connection: Writer, source: Relation, target: Relation) -> None:
    """A clone costs nothing until the two tables differ. It must not lose partitions, or demand a filter on them."""
    resource = table_resource(connection, source) or {}
    # Iceberg tables and external tables cannot be cloned.
    if resource.get("type") != "TABLE" or "biglakeConfiguration" in resource:
        connection.execute(f"create table {target} as select * from {source}")
        return
    connection.execute(f"create table {target} clone {source}")
    unset = ["require_partition_filter = false"] if _requires_filter(resource) else []
    unset += ["partition_expiration_days = null"] if "expirationMs" in resource.get("timePartitioning", {}) else []
    if unset:
        connection.execute(f"alter table {target} set options ({', '.join(unset)})")


def replace_rows(
    engine: Engine, connection: Writer, table: Relation, source: Relation, names: Sequence[str], where: str
) -> None:
    """One MERGE is atomic, changes nothing but rows, and reads only the partitions that `where` leaves."""
    old, new = (table_resource(connection, relation) or {} for relation in (table, source))
    quoted = [engine.quote(name) for name in names]
    # Without it, every row would move to today's partition.
    if _partition_column(engine, old) == _partition_column(engine, new) == _INGESTION_TIME:
        quoted.append(_INGESTION_TIME)
    # With other names for the new values, `where` can only mean the old rows.
    values = [f"weir_value_{number}" for number in range(len(quoted))]
    items = ", ".join(f"{name} as {value}" for name, value in zip(quoted, values, strict=True))
    connection.execute(f"""
        merge into {table} as weir_old
        using (select {items} from {source} as weir_source where {where}) as weir_new on false
        when not matched by source and ({where}) and {_any_partition(engine, old) or "true"} then delete
        when not matched then insert ({", ".join(quoted)}) values ({", ".join(values)})
    """)


def replace_table(engine: Engine, connection: Writer, table: Relation, source: Relation) -> None:
    """A copy is free, and has the source's partitioning and clustering. The options and grants stay the table's own."""
    before = definition(engine, connection, table)
    connection.execute(f"create or replace table {table} copy {source}")
    for statement in before.extras if before else ():
        connection.execute(statement)


def _columns(engine: Engine, resource: Resource) -> list[Column]:
    return [Column(field["name"], _type(engine, field)) for field in resource.get("schema", {}).get("fields", ())]


def _type(engine: Engine, field: Resource) -> str:
    name = _TYPE_NAMES.get(field["type"]) or str(field["type"])
    if "fields" in field:
        fields = (f"{engine.quote(each['name'])} {_type(engine, each)}" for each in field["fields"])
        name = f"STRUCT<{', '.join(fields)}>"
    elif "precision" in field:
        name += f"({field['precision']}, {field.get('scale', 0)})"
    return f"ARRAY<{name}>" if field.get("mode") == "REPEATED" else name


def _partition_column(engine: Engine, resource: Resource) -> str | None:
    partitioning = resource.get("timePartitioning") or resource.get("rangePartitioning")
    if not partitioning:
        return None
    return engine.quote(partitioning["field"]) if "field" in partitioning else _INGESTION_TIME


def _requires_filter(resource: Resource) -> bool:
    return any(place.get("requirePartitionFilter") for place in (resource, resource.get("timePartitioning", {})))


def _any_partition(engine: Engine, resource: Resource) -> str | None:
    """dbt-bigquery gives its own merges this filter."""
    column = _partition_column(engine, resource)
    return f"({column} is null or {column} is not null)" if column and _requires_filter(resource) else None


def _options(engine: Engine, resource: Resource) -> str:
    options = ["require_partition_filter = true"] if _requires_filter(resource) else []
    if lifetime := resource.get("timePartitioning", {}).get("expirationMs"):
        options.append(f"partition_expiration_days = {int(lifetime) / _MILLISECONDS_A_DAY}")
    if end := resource.get("expirationTime"):
        options.append(f"expiration_timestamp = timestamp_millis({int(end)})")
    if description := resource.get("description"):
        options.append(f"description = {engine.literal(description)}")
    if labels := resource.get("labels"):
        pairs = (f"({engine.literal(key)}, {engine.literal(value)})" for key, value in sorted(labels.items()))
        options.append(f"labels = [{', '.join(pairs)}]")
    return f"options ({', '.join(options)})" if options else ""


def _grants(engine: Engine, connection: Connection, relation: Relation) -> Iterator[tuple[str, str]]:
    """Yield each role on the relation itself, and its members, as GRANT spells them."""

    def bindings(client: Client) -> Sequence[Resource]:
        policy = client.google.get_iam_policy(client.table_id(relation), retry=client.retry)
        return list(policy.to_api_repr().get("bindings", ()))

    for binding in find(connection, bindings, or_denied=True) or ():
        members = [engine.literal(member) for member in binding["members"] if not member.startswith("deleted:")]
        # GRANT cannot give a role its condition, without which it would allow more than it did.
        if members and "_withcond_" not in binding["role"]:
            yield engine.quote(binding["role"]), ", ".join(members)
