"""A delivery built beside its table, for when no transaction can hide it."""

import copy
from typing import Any

from dbt_weir.bridge.destinations import partitions_in_key
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.run_connections import ThreadConnection
from dbt_weir.features.gate.candidate import Column, Delivery, key_ranges, merged
from dbt_weir.project.model import Node
from dbt_weir.project.values import unquote
from dbt_weir.state.store import SUFFIX, table_prefix
from dbt_weir.warehouses.definitions import make_private


class Stage:
    """A table of the model's new rows, and a view of the whole table as it would then be.

    Their names are the same on each run, so that one run clears away what a killed one left.
    """

    def __init__(self, survey: EvidenceCollector, node: Node, model: Any, *, in_store: bool) -> None:
        self._survey, self._node, self._adapter = survey, node, survey.adapter
        # The run itself is given other code and config.
        self._model = copy.copy(model)
        schema = model.schema + SUFFIX if in_store else model.schema
        self._rows, self._view = (self._named(schema, table_prefix("stage", node.id) + end) for end in ("new", "all"))
        self._bounds: list[str] | None = None

    def _named(self, schema: str, alias: str) -> Any:
        twin = copy.copy(self._model)
        twin.schema, twin.alias = schema, alias
        return twin

    def relation(self, model: Any) -> Any:
        kind = "view" if model is self._view else "table"
        return self._adapter.Relation.create_from(self._survey.config, model, type=kind)

    def redirect(self, model: Any) -> None:
        """Have dbt publish the very rows that were tested. A view has none."""
        if self._node.materialized != "view":
            model.compiled_code, model.language = f"select * from {self.relation(self._rows)}", "sql"
            model.config["sql_header"] = None
        # Trino would read the whole table to merge a stage into it, unless a dynamic filter came in time.
        if self._adapter.type() == "trino" and (how := self._node.incremental) and partitions_in_key(self._node):
            # dbt takes this list before the stage is built, and reads it afterwards.
            self._bounds = model.config["incremental_predicates"] = list(how.predicates)
            model.config["predicates"] = None

    def build(self, context: Any, *, rebuilt: bool) -> Any:
        """Return a node that stands for the table as it would be."""
        connection = ThreadConnection(self._adapter)
        self.drop(connection)
        code, is_view = self._model.compiled_code, self._node.materialized == "view"
        made = self._view if is_view else self._rows
        # An error here is the model's own, and is raised as dbt would raise it.
        if self._node.python:
            script = context["create_table_as"](False, self.relation(made), code, "python")
            self._adapter.submit_python_job(self._model.to_dict(omit_none=True), script)
        else:
            header = self._model.config.get("sql_header") or ""
            create = f"create {'view' if is_view else 'table'} {self.relation(made)}"
            # Trino refuses a view whose WITH is in brackets.
            query = code if is_view else f"(\n{code}\n)"
            self._adapter.execute(f"{header}\n{create} as\n{query}")
        make_private(connection, self._adapter.type(), str(self.relation(made)))
        if rebuilt:
            return made
        delivery = self._delivery()
        if self._bounds is not None:
            self._bounds += key_ranges(connection, delivery.stage, partitions_in_key(self._node))
        connection.execute(f"create view {self.relation(self._view)} as {merged(delivery)}")
        make_private(connection, self._adapter.type(), str(self.relation(self._view)))
        return self._view

    def drop_view(self, connection: ThreadConnection) -> None:
        connection.execute(f"drop view if exists {self.relation(self._view)}")

    def drop(self, connection: ThreadConnection) -> None:
        self.drop_view(connection)
        connection.execute(f"drop table if exists {self.relation(self._rows)}")

    def _delivery(self) -> Delivery:
        assert self._node.incremental
        config, batch = self._model.config, self._model.batch
        strategy, in_batch = self._node.incremental.strategy, ""
        predicates = self._node.incremental.predicates
        if backfill := self._survey.mode.backfill:
            # A partition is replaced as a batch is.
            strategy, predicates = "microbatch", ()
            in_batch = backfill.take(str(self.relation(self._rows)), config.unique_key)
        # dbt-postgres runs a microbatch as a merge on its key.
        elif strategy == "microbatch" and self._adapter.type() == "postgres":
            strategy = "merge"
        elif strategy == "microbatch":
            start, end = (self._time(moment) for moment in (batch.event_time_start, batch.event_time_end))
            in_batch = f"{config.event_time} >= {start} and {config.event_time} < {end}"
        return Delivery(
            table=str(self.relation(self._model)),
            stage=str(self.relation(self._rows)),
            columns=self._columns(),
            strategy=strategy,
            key=config.unique_key,
            predicates=predicates,
            in_batch=in_batch,
        )

    def _time(self, moment: Any) -> str:
        """As dbt-duckdb writes it, since a cast could bring in the session's time zone."""
        return f"'{moment}'" if self._adapter.type() == "duckdb" else f"timestamp '{moment:%Y-%m-%d %H:%M:%S}'"

    def _columns(self) -> list[Column]:
        config = self._model.config
        old, new = (
            {column.name.lower(): column for column in self._adapter.get_columns_in_relation(self.relation(model))}
            for model in (self._model, self._rows)
        )
        synced = config.on_schema_change == "sync_all_columns"
        final = new if synced else {**old, **new} if config.on_schema_change == "append_new_columns" else old
        only, never = (
            {unquote(name).lower() for name in config.get(setting) or ()}
            for setting in ("merge_update_columns", "merge_exclude_columns")
        )
        columns = []
        for name in final:
            column = old[name] if name in old and not synced else new[name]
            # dbt widens a text column to fit.
            fits = name in old and name in new and (new[name].data_type == column.data_type or column.is_string())
            columns.append(
                Column(
                    self._adapter.quote(column.name),
                    in_table=name in old,
                    in_stage=name in new,
                    cast=None if fits else column.data_type,
                    updated=name in only if only else name not in never,
                )
            )
        return columns
