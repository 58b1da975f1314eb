"""A backfill under the definition of a commit.

That commit's project gives only the SQL. It runs as today's model, so today's checks, tests and hooks apply.
"""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dbt_weir.bridge.branches import with_nodes
from dbt_weir.bridge.runner import Runner
from dbt_weir.errors import InputError
from dbt_weir.features.backfill.in_dbt.compiler import PartitionCompiler
from dbt_weir.features.backfill.in_dbt.restatement import Restatement
from dbt_weir.features.backfill.partitions import Layout, Partition, within
from dbt_weir.features.backfill.revision import check_out
from dbt_weir.project.graph import reach
from dbt_weir.reports.terminal import some


class Reconstruction(Restatement):
    def __init__(self, dbt: Runner, commit: str) -> None:
        super().__init__(dbt)
        self._at = f"commit {commit[:8]}"
        folder = dbt.folder / "revision"
        folder.mkdir()
        project = check_out(Path.cwd(), commit, folder, Path(dbt.config.packages_install_path))
        try:
            self._then = PartitionCompiler(dbt.beside(project))
        except InputError as error:
            raise InputError(f"dbt, at {self._at}", error.cause, "give a revision that this dbt can parse") from None
        self._nodes = self._then.manifest.nodes
        self._changed = self._changed_models()
        # By model, whether it had the same window at that commit as it has today.
        self._same_layout: dict[str, bool] = {}

    def layout(self, node_id: str) -> Layout | None:
        layout = super().layout(node_id)
        if layout is None:
            return None
        if node_id not in self._nodes:
            name = self.project.nodes[node_id].name
            raise InputError(name, f"did not exist at {self._at}", "give a later revision")
        for node in (self._nodes[key] for key in (node_id, *self._inlined(node_id))):
            if node.language != "sql":
                cause = f"was a Python model at {self._at}, and has changed since"
                raise InputError(node.name, cause, "check that commit out, and build it there")
        self._same_layout[node_id] = self._then.layouts(node_id) == [layout]
        return layout

    def hashes(self, node_id: str) -> tuple[str, str]:
        return self._then.hashes(node_id)

    def notes(self, node_id: str) -> Sequence[str]:
        name, notes = self.project.nodes[node_id].name, []
        if changed := [self._nodes[key].name for key in self._inlined(node_id) if key in self._changed]:
            notes.append(f"{name} computes these from their SQL at {self._at}, and leaves them alone: {some(changed)}")
        if not self._same_layout[node_id]:
            notes.append(f"{name} had no such window at {self._at}, so its whole query is cut to each partition")
        return notes

    def _changed_models(self) -> set[str]:
        """Return the models that have changed since the commit, or that have an ancestor which has."""
        today = self._dbt.manifest.nodes
        models = [key for key, node in self._nodes.items() if node.resource_type == "model"]
        edited = {key for key in models if key not in today or self.today.hashes(key) != self._then.hashes(key)}
        return {key for key in models if not edited.isdisjoint(reach([key], self._model_parents))}

    def _model_parents(self, node_id: str) -> list[str]:
        """Snapshots and seeds are left out, since they are data and are read as they are today."""
        return [key for key in self._nodes[node_id].depends_on.nodes if key.startswith("model.")]

    def _inlined(self, node_id: str) -> list[str]:
        def step(key: str) -> list[str]:
            parents = self._model_parents(key)
            return [parent for parent in parents if parent in self._changed or self._nodes[parent].is_ephemeral_model]

        return sorted(reach([node_id], step) - {node_id})

    def _compiled(self, node_id: str, partition: Partition) -> dict[str, Any]:
        """Return the model and the parents that it inlines, compiled as they were at the commit."""
        inlined = self._inlined(node_id)
        then = copy.copy(self._then)
        then.manifest = _with_ephemeral(then.manifest, inlined)
        nodes = {key: then.whole(key) for key in inlined}
        if self._same_layout[node_id]:
            return {**nodes, node_id: then.partition(node_id, self._layouts[node_id], partition)}
        return {**nodes, node_id: then.whole(node_id)}

    def _cut(self, node_id: str, partition: Partition, sql: str) -> str:
        """Limit the query of a model that had no such window to the partition's rows."""
        if self._same_layout[node_id]:
            return sql
        return f"select * from (\n{sql}\n) as whole where {within(self.engine, self._layouts[node_id], partition)}"

    def sql(self, node_id: str, partition: Partition) -> str:
        return self._cut(node_id, partition, self._compiled(node_id, partition)[node_id].compiled_code)

    def _adapt(self, manifest: Any, node_id: str, partition: Partition) -> None:
        nodes = self._compiled(node_id, partition)
        for key, old in nodes.items():
            # Today's node is used where there is one, since it has what the project now declares about the model.
            node = manifest.nodes.setdefault(key, copy.deepcopy(self._nodes[key]))
            sql = old._pre_injected_sql or old.compiled_code
            sql = self._cut(node_id, partition, sql) if key == node_id else sql
            refs = "".join(_ref(self._nodes[parent]) for parent in old.depends_on.nodes if parent in nodes)
            # The SQL goes in as a Jinja string, so that nothing in it is rendered twice.
            node.raw_code = f"{refs}{{{{ {sql!a} }}}}"
            node.depends_on.nodes, node.language = list(old.depends_on.nodes), "sql"
            if key != node_id:
                node.config.materialized, node.alias = "ephemeral", old.alias
        for key in reach(nodes, lambda key: manifest.nodes[key].depends_on_nodes if key in manifest.nodes else ()):
            self._add_input(manifest, key)
        manifest._ref_lookup = None

    def _add_input(self, manifest: Any, node_id: str) -> None:
        """The project may since have dropped a source, a seed or a snapshot whose table is still there."""
        if node_id in self._then.manifest.sources:
            manifest.sources[node_id] = manifest.sources.get(node_id) or self._then.manifest.sources[node_id]
        elif node_id not in manifest.nodes and node_id not in manifest.sources:
            manifest.nodes[node_id] = copy.deepcopy(self._nodes[node_id])
            for parent in manifest.nodes[node_id].depends_on_nodes:
                self._add_input(manifest, parent)


def _with_ephemeral(manifest: Any, node_ids: Sequence[str]) -> Any:
    view = with_nodes(manifest, {**manifest.nodes, **{key: copy.deepcopy(manifest.nodes[key]) for key in node_ids}})
    for key in node_ids:
        view.nodes[key].config.materialized = "ephemeral"
    return view


def _ref(node: Any) -> str:
    """Return the Jinja that makes dbt add an ephemeral model's SQL as a CTE."""
    version = "" if node.version is None else f", v={node.version!r}"
    return f"{{% do ref({node.package_name!r}, {node.name!r}{version}) %}}"
