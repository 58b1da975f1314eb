"""Lists datasets, and makes weir's own: in the place of the user's dataset, and closed to those who may only read."""

from collections.abc import Collection
from typing import Any

from google.api_core.exceptions import Forbidden, NotFound, PreconditionFailed
from google.cloud.bigquery import AccessEntry

from dbt_weir.warehouses.bigquery.client import Client, call, find, is_denial
from dbt_weir.warehouses.catalog import StoredHistory
from dbt_weir.warehouses.connection import Connection, Writer
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.relation import STORE_SUFFIX, Relation, Schema

# BigQuery gives these groups access to every new dataset.
_EVERYONE_IN_THE_PROJECT = ("projectReaders", "projectWriters")
# A new dataset has this label until those groups are taken off it, so a later run can finish what a killed one left.
_STILL_OPEN = "weir_still_open"
_LONGEST_TIME_TRAVEL_HOURS, _FAIL_SAFE_DAYS = 168, 7
_WRITING_ROLES = ("WRITER", "OWNER", "roles/bigquery.dataEditor", "roles/bigquery.dataOwner")


def target_dataset(engine: Engine, connection: Connection) -> Schema:
    return call(connection, lambda client: engine.schema(client.profile.database, client.profile.schema))


def listed(engine: Engine, connection: Connection) -> list[Schema]:
    def ask(client: Client) -> list[Schema]:
        found = client.google.list_datasets(client.profile.database, retry=client.retry)
        return [engine.schema(dataset.project, dataset.dataset_id) for dataset in found]

    return call(connection, ask)


def table_names(connection: Connection, schema: Schema) -> set[str]:
    """To a role with no rights on the whole project, BigQuery denies a dataset that does not exist."""

    def ask(client: Client) -> set[str]:
        found = client.google.list_tables(client.dataset_id(schema), retry=client.retry)
        return {table.table_id.lower() for table in found}

    return find(connection, ask, or_denied=True) or set()


def create(engine: Engine, connection: Writer, schema: Schema) -> None:
    """No query can read two locations, and by default a dataset is made in the US."""
    existing = _dataset(connection, schema)
    if existing and _STILL_OPEN not in existing.labels:
        return
    model = _dataset(connection, _beside(schema)) or _dataset(connection, target_dataset(engine, connection))
    options = [f"labels = [('{_STILL_OPEN}', 'true')]"]
    if model:
        options.append(f"location = {engine.literal(model.location)}")
        if model.max_time_travel_hours:
            options.append(f"max_time_travel_hours = {int(model.max_time_travel_hours)}")
        if encryption := model.default_encryption_configuration:
            options.append(f"default_kms_key_name = {engine.literal(encryption.kms_key_name)}")
    if not existing:
        connection.execute(f"create schema if not exists {schema} options ({', '.join(options)})")
    writers = [entry for entry in (model.access_entries if model else ()) if entry.role in _WRITING_ROLES]

    def restrict(client: Client) -> None:
        made = client.google.get_dataset(client.dataset_id(schema), retry=client.retry)
        if _STILL_OPEN not in made.labels:
            return
        kept = [entry for entry in made.access_entries if entry.entity_id not in _EVERYONE_IN_THE_PROJECT]
        made.access_entries = [*kept, *(entry for entry in writers if entry not in kept)]
        made.labels = {_STILL_OPEN: None}
        try:
            client.google.update_dataset(made, ["access_entries", "labels"], retry=client.retry)
        except PreconditionFailed:
            # Another run has changed it meanwhile.
            restrict(client)

    call(connection, restrict)


def expose(connection: Connection, table: Relation, view_schemas: Collection[Schema]) -> None:
    """Authorize the views' datasets to read the table's, and leave a label that `is_hidden` finds."""
    store, beside = _dataset(connection, table.parent), _dataset(connection, _beside(table.parent))
    found = filter(None, (_dataset(connection, schema) for schema in sorted(view_schemas, key=str)))
    wanted = [
        AccessEntry(None, "dataset", {"dataset": views.reference.to_api_repr(), "targetTypes": ["VIEWS"]})
        for views in found
        if views.location == store.location
    ]

    def update(client: Client) -> None:
        if missing := [entry for entry in wanted if entry not in store.access_entries]:
            store.access_entries = [*store.access_entries, *missing]
            client.google.update_dataset(store, ["access_entries"], retry=client.retry)
        if beside and _label(table) not in beside.labels:
            beside.labels = {_label(table): "exists"}
            client.google.update_dataset(beside, ["labels"], retry=client.retry)

    call(connection, update)


def stored_history(connection: Connection, schema: Schema) -> StoredHistory:
    hours = getattr(_dataset(connection, schema), "max_time_travel_hours", None) or _LONGEST_TIME_TRAVEL_HOURS
    days = int(hours) // 24
    return StoredHistory(readable_days=days, stored_days=days + _FAIL_SAFE_DAYS)


def is_hidden(connection: Connection, table: Relation) -> bool:
    """A denial does not say whether the table exists, but the label on the user's dataset does."""

    def is_missing(client: Client) -> bool:
        try:
            client.google.get_table(client.table_id(table), retry=client.retry)
        except NotFound:
            return True
        except Forbidden as error:
            if not is_denial(error):
                raise
            return _label(table) not in getattr(_dataset(connection, _beside(table.parent)), "labels", ())
        return False

    return not call(connection, is_missing)


def _dataset(connection: Connection, schema: Schema) -> Any:
    def get(client: Client) -> Any:
        return client.google.get_dataset(client.dataset_id(schema), retry=client.retry)

    return find(connection, get, or_denied=True)


def _beside(store: Schema) -> Schema:
    return store.renamed(store.name.removesuffix(STORE_SUFFIX))


def _label(table: Relation) -> str:
    return f"weir_{table.name}"
