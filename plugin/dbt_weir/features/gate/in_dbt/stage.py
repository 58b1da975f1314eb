"""Builds a model's new rows beside its table, so that they can be tested where no transaction can hide them."""

import copy
from typing import Any

from dbt_weir.bridge.connection import ThreadConnection
from dbt_weir.bridge.destinations import partitions_in_key
from dbt_weir.features.gate.in_dbt.context import GateContext
from dbt_weir.features.gate.in_dbt.dbt_nodes import dbt_relation
from dbt_weir.project.model import Node
from dbt_weir.project.values import unquote
from dbt_weir.state.releases.preview import OVERWRITE, Column, StagedWrite, preview
from dbt_weir.state.store import SUFFIX, table_prefix
from dbt_weir.warehouses.relation import Relation


class Stage:
    """A table of the model's new rows, and a view of the whole table as it would then be.

    Their names are the same on each run, so that one run clears away what a killed one left.
    """

    def __init__(self, gate: GateContext, node: Node, model: Any) -> None:
        self._gate, self._engine, self._node, self._adapter = gate, gate.engine, node, gate.collector.adapter
        # A copy, since `redirect` gives dbt's own node other code and config.
        self._model = copy.copy(model)
        stays_beside = node.materialized == "view" and gate.engine.views_use_own_schema
        schema = model.schema + SUFFIX if gate.history.store(node) and not stays_beside else model.schema
        self._rows, self._view = (self._named(schema, table_prefix("stage", node.id) + end) for end in ("new", "all"))
        self._predicates: list[str] | None = None
        # Whether the model's own query has run, so that dbt could publish its rows.
        self.is_built = False

    def _named(self, schema: str, alias: str) -> Any:
        twin = copy.copy(self._model)
        twin.schema, twin.alias = schema, alias
        return twin

    def relation(self, model: Any) -> Any:
        return dbt_relation(self._gate.collector, model, "view" if model is self._view else "table")

    def _name(self, model: Any) -> Relation:
        return Relation.parse(str(self.relation(model)))

    def redirect(self, model: Any) -> None:
        """Have dbt publish the very rows that were tested. A view has none."""
        if self._node.materialized != "view":
            model.compiled_code, model.language = f"select * from {self.relation(self._rows)}", "sql"
            model.config["sql_header"] = None
        if self._engine.merge_needs_key_ranges and (how := self._node.incremental) and partitions_in_key(self._node):
            # dbt takes this list before the stage is built, and reads it afterwards.
            self._predicates = model.config["incremental_predicates"] = list(how.predicates)
            model.config["predicates"] = None

    def build(self, context: Any, *, rebuilt: bool) -> Any:
        """Build the stage. Return a dbt node whose relation shows the table as it would be."""
        connection = ThreadConnection(self._adapter)
        self.drop(connection)
        code, is_view = self._model.compiled_code, self._node.materialized == "view"
        made = self._view if is_view else self._rows
        # An error here is the model's own, and is raised as dbt would raise it.
        if self._node.python:
            script = context["create_table_as"](False, self.relation(made), code, "python")
            self._adapter.submit_python_job(self._model.to_dict(omit_none=True), script)
        else:
            header = (self._engine.runs_sql_header and self._model.config.get("sql_header")) or ""
            options = "" if is_view else self._engine.table_options(connection, self._name(made).parent)
            declarations, model_options = ("", "") if is_view else self._engine.stage_clauses(context, code)
            # They read the model's table, which a first build does not have.
            declarations = "" if rebuilt else declarations
            named = ("view {table}" if is_view else self._engine.sql.working_table).format(table=self.relation(made))
            # Trino refuses a view whose WITH is in brackets.
            query = code if is_view else f"(\n{code}\n)"
            self._adapter.execute(f"{declarations}{header}\ncreate {named}{options}{model_options} as\n{query}")
        self.is_built = True
        self._engine.make_private(connection, self._name(made))
        if rebuilt:
            return made
        write = self._staged_write()
        if self._predicates is not None:
            self._predicates += self._engine.key_ranges(connection, write.stage, partitions_in_key(self._node))
        connection.execute(f"create view {self.relation(self._view)} as {preview(write)}")
        self._engine.make_private(connection, self._name(self._view))
        return self._view

    def drop_view(self, connection: ThreadConnection) -> None:
        connection.execute(f"drop view if exists {self.relation(self._view)}")

    def drop(self, connection: ThreadConnection) -> None:
        self.drop_view(connection)
        connection.execute(self._engine.sql.drop_table.format(table=self.relation(self._rows)))

    def _staged_write(self) -> StagedWrite:
        how, config, batch = self._node.incremental, self._model.config, self._model.batch
        assert how
        strategy, predicates, in_batch = how.strategy, how.predicates, ""
        if backfill := self._gate.mode.backfill:
            # A partition is replaced as a batch is.
            strategy, predicates = "microbatch", ()
            in_batch = backfill.take(self._name(self._rows), config.unique_key)
        elif overwritten := self._engine.overwritten_rows(self._adapter, config, self._name(self._rows)):
            strategy, predicates, in_batch = OVERWRITE, (), overwritten
        # Some adapters, such as dbt-postgres, run a microbatch as a merge on its key.
        elif strategy == "microbatch" and how.effect and how.effect.merges:
            strategy = "merge"
        elif strategy == "microbatch":
            start, end = map(self._engine.instant, (batch.event_time_start, batch.event_time_end))
            in_batch = f"{config.event_time} >= {start} and {config.event_time} < {end}"
        return StagedWrite(
            table=self._engine.whole(ThreadConnection(self._adapter), self._name(self._model)),
            stage=self._name(self._rows),
            columns=self._columns(),
            strategy=strategy,
            key=config.unique_key,
            predicates=predicates,
            null_safe=bool(how.effect and how.effect.null_safe),
            in_batch=in_batch,
        )

    def _columns(self) -> list[Column]:
        """Return the columns that the table will have, once dbt has applied `on_schema_change`."""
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
