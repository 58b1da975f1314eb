"""Sends queries and reads the catalog through Google's client library, which dbt-bigquery brings with it.

The catalog is read through the REST API where that is one call. It is free, whereas each query of INFORMATION_SCHEMA is
billed for at least 10 MB.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from google.api_core.exceptions import Forbidden, NotFound
from google.cloud.bigquery import DEFAULT_RETRY, QueryJobConfig

from dbt_weir.warehouses.connection import ClientConnection, Connection
from dbt_weir.warehouses.relation import Relation, Schema

T = TypeVar("T")
# A table or a dataset, as the REST API describes it.
Resource = Mapping[str, Any]

# Google's client would go on trying an unreachable server for ten minutes.
_RETRY_SECONDS = 60


class Client:
    """Google's client, with the time limit for retries from dbt's profile."""

    def __init__(self, connection: Any) -> None:
        self.google, self.profile = connection.handle, connection.credentials
        self.retry = DEFAULT_RETRY.with_timeout(self.profile.job_retry_deadline_seconds or _RETRY_SECONDS)

    def dataset_id(self, schema: Schema) -> str:
        return f"{schema.database or self.profile.database}.{schema.name}"

    def table_id(self, table: Relation) -> str:
        return f"{self.dataset_id(table.parent)}.{table.name}"

    def start(self, sql: str, **settings: Any) -> Any:
        """Return a query's job."""
        job = QueryJobConfig(**settings)
        if self.profile.maximum_bytes_billed:
            job.maximum_bytes_billed = self.profile.maximum_bytes_billed
        return self.google.query(sql, job, retry=self.retry, job_retry=None)


def call(connection: Connection, work: Callable[[Client], T]) -> T:
    assert isinstance(connection, ClientConnection)
    return connection.with_client(lambda opened: work(Client(opened)))


def find(connection: Connection, work: Callable[[Client], T], *, or_denied: bool = False) -> T | None:
    """Return None if what `work` asks for does not exist or, with `or_denied`, if this role may not see it."""

    def attempt(client: Client) -> T | None:
        try:
            return work(client)
        except NotFound:
            return None
        except Forbidden as error:
            if or_denied and is_denial(error):
                return None
            raise

    return call(connection, attempt)


def is_denial(error: Any) -> bool:
    """BigQuery also answers 403 when a quota is used up."""
    return any(each.get("reason") == "accessDenied" for each in error.errors)


def table_resource(connection: Connection, table: Relation, *, or_denied: bool = False) -> Resource | None:
    def get(client: Client) -> Resource:
        return dict(client.google.get_table(client.table_id(table), retry=client.retry).to_api_repr())

    return find(connection, get, or_denied=or_denied)


def query(connection: Any, sql: str) -> Any:
    """Run a statement on dbt's connection, and leave dbt's log out of it."""
    client = Client(connection)
    return client.start(sql).result(retry=client.retry)
