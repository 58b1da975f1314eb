"""The user's project, as an erasure needs it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from dbt_weir.analysis.facts import Facts
from dbt_weir.bridge.compat import get_adapter
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.parsed import Parsed
from dbt_weir.bridge.patches import has_opted_in
from dbt_weir.bridge.policy import project_policy
from dbt_weir.bridge.runner import Runner, fresh_copy
from dbt_weir.bridge.session import OwnConnection
from dbt_weir.errors import InputError
from dbt_weir.features.erase.places import Extras, StoredTest
from dbt_weir.state.erasures.suppression_list import erasure_store

# Each is said outright, since the environment may say otherwise.
_FLAGS = ("--no-defer", "--no-fail-fast")


class Unlogged:
    """The Writer port, past dbt's log: a statement may hold digests, and an error may quote a row."""

    def __init__(self, connection: OwnConnection) -> None:
        self.query = connection.unlogged

    def execute(self, sql: str) -> None:
        self.query(sql)


class DbtSite:
    """The Site port."""

    def __init__(self, dbt: Runner) -> None:
        dbt.connection.open()
        self._dbt = dbt
        self.connection = Unlogged(dbt.connection)
        self.ledger = erasure_store(dbt.config.credentials)
        self.target: str = dbt.config.target_name
        self.has_opted_in = has_opted_in(dbt.config)
        self.facts = self._analysed()
        self.extras = self._extras()

    def _analysed(self) -> Facts:
        """With both branches of each model, and the sources' columns as the warehouse has them."""
        config = self._dbt.config
        adapter = get_adapter(config)
        survey = EvidenceCollector(config, fresh_copy(self._dbt.manifest), adapter, project_policy(config))
        survey.limit_to(survey.project.nodes)
        with adapter.connection_named("weir"):
            survey.prepare(survey.project.nodes)
        return Facts(survey.as_seen())

    def _extras(self) -> Extras:
        config, nodes = self._dbt.config, self._dbt.manifest.nodes
        relation = self._dbt.connection.adapter.Relation.create_from
        tests = [
            StoredTest(key, test.name, str(relation(config, test)), tuple(test.depends_on.nodes))
            for key, test in nodes.items()
            if test.resource_type == "test"
        ]
        # dbt's parse cache keeps `root_path` when a project is moved.
        seeds = {
            key: (
                Path(config.project_root if seed.package_name == config.project_name else seed.root_path)
                / seed.original_file_path,
                seed.config.delimiter,
            )
            for key, seed in nodes.items()
            if seed.resource_type == "seed"
        }
        unused = (node for versions in self._dbt.manifest.disabled.values() for node in versions)
        disabled = [str(relation(config, node)) for node in unused if getattr(node, "alias", None)]
        return Extras(tests, seeds, disabled)

    @cached_property
    def _parsed(self) -> Parsed:
        return Parsed(self._dbt)

    def hashes(self, node_id: str) -> tuple[str, str]:
        return self._parsed.hashes(node_id)

    def rebuild(self, node_ids: Sequence[str]) -> Mapping[str, str]:
        if not node_ids:
            return {}
        manifest = fresh_copy(self._dbt.manifest)
        tests = [node for node in map(manifest.nodes.get, node_ids) if node.resource_type == "test"]
        for test in tests:
            test.config.store_failures, test.config.store_failures_as = True, "table"
            test.relation_name = str(self._dbt.connection.adapter.Relation.create_from(self._dbt.config, test))
        command, flags = ("test", (*_FLAGS, "--store-failures")) if tests else ("run", (*_FLAGS, "--no-empty"))
        try:
            results = self._dbt.invoke_on(manifest, command, node_ids, flags=flags)
        except InputError as error:
            return dict.fromkeys(node_ids, error.cause)
        done = {key for key, result in results.items() if result.succeeded or result.status == "fail"}
        errors = {key: " ".join(result.error.split()[:40]) for key, result in results.items()}
        return {key: errors.get(key) or "dbt did not run it" for key in node_ids if key not in done}
