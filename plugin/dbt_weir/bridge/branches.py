"""Has dbt compile either branch of a model, on copies of the nodes, so that the run itself is not affected."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from dbt.compilation import Compiler
from dbt.contracts.graph.nodes import BatchContext
from dbt.materializations.incremental.microbatch import MicrobatchBuilder

from dbt_weir.bridge.compat import Batch, flag, override_macros
from dbt_weir.bridge.connection import recover
from dbt_weir.bridge.sandbox import SideEffectError, confine


class BranchError(Exception):
    """A branch does not compile. The message quotes no data."""


class NoFiles(Compiler):
    def _write_node(self, node: Any, split_suffix: str | None = None) -> Any:
        return node


class _QuietCompiler(NoFiles):
    def __init__(self, config: Any, *, incremental: bool, analysis: bool) -> None:
        super().__init__(config)
        self._incremental = incremental
        self._analysis = analysis

    def _create_node_context(self, node: Any, manifest: Any, extra_context: dict[str, Any]) -> dict[str, Any]:
        context = super()._create_node_context(node, manifest, extra_context)
        confine(context)
        if self._analysis:
            context["weir_analysis"] = True
        # An ephemeral parent is compiled by this compiler too, and is never incremental.
        if node.config.materialized == "incremental":
            branch = {"is_incremental": lambda: self._incremental}
            if self._incremental:
                branch["should_full_refresh"] = lambda: False
                context["flags"].FULL_REFRESH = False
            override_macros(context, branch)
        return context


class Branches:
    def __init__(self, config: Any, manifest: Any, adapter: Any) -> None:
        self._config = config
        self._manifest = manifest
        self._adapter = adapter
        self._views: dict[bool, Any] = {}

    def compile(self, node_id: str, *, incremental: bool, analysis: bool, batch: Batch | None = None) -> str:
        """Return the SQL of one branch, over all the rows even under --empty or --sample."""
        return str(self.compiled(node_id, incremental=incremental, analysis=analysis, batch=batch).compiled_code)

    def compiled(
        self, node_id: str, *, incremental: bool, analysis: bool, batch: Batch | None = None, context: Any = None
    ) -> Any:
        """Return a copy of the node, compiled for that branch. `context` replaces names in its Jinja."""
        node = uncompiled(self._manifest.nodes[node_id])
        if batch:
            node.batch = BatchContext(MicrobatchBuilder.batch_id(batch[0], node.config.batch_size), *batch)
            node.config["__dbt_internal_microbatch_event_time_start"] = batch[0]
            node.config["__dbt_internal_microbatch_event_time_end"] = batch[1]
        compiler = _QuietCompiler(self._unlimited_config, incremental=incremental, analysis=analysis)
        try:
            return compiler.compile_node(node, self._view(analysis), context, write=False)
        except SideEffectError as error:
            raise BranchError(error.msg) from None
        except Exception as error:
            raise BranchError(recover(self._adapter, error)) from None

    def config_of(self, node_id: str) -> Any:
        return self._manifest.nodes[node_id].config

    def is_rebuild(self, node_id: str) -> bool:
        """Whether dbt would now build this incremental model from nothing."""
        forced = self._manifest.nodes[node_id].config.full_refresh
        full_refresh = flag(self._config, "full_refresh") if forced is None else forced
        return bool(full_refresh) or not self.is_built(node_id)

    def is_built(self, node_id: str) -> bool:
        node = self._manifest.nodes[node_id]
        relation = self._adapter.get_relation(node.database, node.schema, node.alias)
        # dbt-spark caches an incremental model that it has just built with no type.
        return relation is not None and relation.type in ("table", None)

    def is_batched(self, node_id: str) -> bool:
        return is_batched(self._manifest, self._manifest.nodes[node_id], self._config.project_name)

    def batches(self, node_id: str, *, incremental: bool) -> list[Batch]:
        """The batches of a microbatch model's ordinary run or full refresh, if it started now."""
        builder: Any = MicrobatchBuilder(self._manifest.nodes[node_id], incremental, None, None)
        end = builder.build_end_time()
        return list(builder.build_batches(builder.build_start_time(end), end))

    def first_batch(self, node_id: str) -> Batch:
        """The batch at `begin`, which does not move with the clock."""
        config = self._manifest.nodes[node_id].config
        start = MicrobatchBuilder.truncate_timestamp(config.begin, config.batch_size)
        return start, MicrobatchBuilder.offset_timestamp(start, config.batch_size, 1)

    @cached_property
    def _unlimited_config(self) -> Any:
        config = copy.copy(self._config)
        config.args = copy.copy(config.args)
        vars(config.args).update(EMPTY=False, empty=False, SAMPLE=None, sample=None, inject_ephemeral_ctes=True)
        return config

    def _view(self, analysis: bool) -> Any:
        """The manifest with its own copies of the ephemeral models, since dbt compiles those in place."""
        if analysis not in self._views:
            nodes = {
                node_id: uncompiled(node) if node.is_ephemeral_model else node
                for node_id, node in self._manifest.nodes.items()
            }
            self._views[analysis] = with_nodes(self._manifest, nodes)
        return self._views[analysis]


def with_nodes(manifest: Any, nodes: Mapping[str, Any]) -> Any:
    """A manifest that shares all else with this one. dbt's own copy would go through pickling."""
    view = object.__new__(type(manifest))
    vars(view).update(vars(manifest), nodes=nodes)
    return view


def is_batched(manifest: Any, node: Any, project_name: str) -> bool:
    microbatch = node.config.materialized == "incremental" and node.config.incremental_strategy == "microbatch"
    return bool(microbatch and manifest.use_microbatch_batches(project_name=project_name))


def uncompiled(original: Any) -> Any:
    node = copy.copy(original)
    node.config, node.depends_on = copy.deepcopy(node.config), copy.deepcopy(node.depends_on)
    # Compiling rewrites a foreign key's `to` in place, and cannot do so twice. No constraint is part of the query.
    node.constraints = []
    node.columns = {name: replace(column, constraints=[]) for name, column in node.columns.items()}
    node.compiled, node.compiled_code, node._pre_injected_sql = False, None, None
    node.extra_ctes, node.extra_ctes_injected = [], False
    return node
