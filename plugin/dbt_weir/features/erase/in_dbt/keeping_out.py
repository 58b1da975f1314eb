"""Keeps erased people out of each model and test of a dbt command, whether or not it is gated or calls a macro."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any

from dbt_weir.bridge.compat import get_adapter
from dbt_weir.bridge.connection import AdapterConnection, fetch, recover, undisturbed
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import WeirError, say
from dbt_weir.bridge.policy import project_policy
from dbt_weir.errors import InputError
from dbt_weir.features.erase.keeping_out import Filters
from dbt_weir.features.erase.row_owners import keys_of, staging_models
from dbt_weir.features.erase.treatment import DECLARE_OWNER
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Erasure, Node, Project
from dbt_weir.reports.terminal import safe, some
from dbt_weir.sql.parse import UnreadableError
from dbt_weir.state.erasures.suppression_list import Finder, erased_subjects, erasure_store
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.erasing import can_erase, erasing_for
from dbt_weir.warehouses.quoting import quoted


def keeping_out(config: Any, manifest: Any, selected: Collection[str], project: Project | None) -> "KeepingOut | None":
    """None where nobody can have been erased. `project` spares a query, if the command has loaded it."""
    has_keys = project is None or any(column.subject for node in project.nodes.values() for column in node.columns)
    if not (has_keys and can_erase(config.credentials.type)):
        return None
    try:
        # It is closed afterwards. On PostgreSQL it would otherwise hold its locks throughout the run.
        with get_adapter(config).connection_named("weir"):
            return KeepingOut(config, manifest, selected)
    except InputError as error:
        raise WeirError(f"nothing was run, since erased people could not be kept out: {error}") from None


class KeepingOut:
    """Thread-safe. It reads the suppression record once, and changes no SQL until somebody has been erased."""

    def __init__(self, config: Any, manifest: Any, selected: Collection[str]) -> None:
        self._manifest, self._adapter = manifest, get_adapter(config)
        self._engine, ledger = erasing_for(self._adapter.type()), erasure_store(config.credentials)
        self._filters: Filters | None = None
        self._keyed: set[str] = set()
        self._trouble = ""
        self._describe = cache(self._columns)
        try:
            subjects = erased_subjects(AdapterConnection(self._adapter), ledger)
        except (QueryError, InputError) as error:
            subjects, self._trouble = set(), str(error)
        if not (subjects or self._trouble):
            return
        # One of its own, so that nothing here changes what the build records.
        survey = EvidenceCollector(config, manifest, self._adapter, project_policy(config))
        # A gate runs tests that are not selected, and SQL may name a source by hand, so every source counts.
        read = {key for node_id in selected for key in self._read_by(node_id)}
        nodes = (node for node in survey.project.nodes.values() if node.id in read or not node.has_query)
        shredded = _at_or_below_shredded(survey.project)
        self._keyed = {node.id for node in nodes if node.id in shredded or _declares_a_key(survey, node)}
        if subjects:
            _prepare(survey, self._keyed)
            finders = [Finder(engine=self._engine, ledger=ledger, subject=subject) for subject in sorted(subjects)]
            self._filters = Filters(survey.facts, finders, sorted(self._keyed))
            self._warn(survey.project, self._filters)

    def run(self, model: Any, execute: Callable[[], Any]) -> Any:
        """The node goes into dbt's artifacts, so it is put back as it was."""
        written = getattr(model, "compiled_code", None)
        if not (written and self._keyed):
            return execute()
        model.compiled_code = self.filtered(model)
        try:
            return execute()
        finally:
            model.compiled_code = written

    def filtered(self, node: Any) -> str:
        """A model's or a test's compiled code, without the erased people."""
        sql: str = node.compiled_code
        lead = f"{safe(node.name)} was not run, since erased people could not be kept out of it"
        if self._trouble and node.resource_type != "test" and not self._keyed.isdisjoint(self._read_by(node.unique_id)):
            raise WeirError(f"{lead}: {self._trouble}")
        if self._filters is None:
            return sql
        try:
            if node.language == "python":
                return self._filters.of_python(sql, self._describe)
            ctes = {cte.id: cte.sql for cte in node.extra_ctes}
            return self._filters.of_query(node.unique_id, sql, ctes, self._describe)
        except (QueryError, UnreadableError) as error:
            raise WeirError(f"{lead}: {error}\n= help: make its SQL run by itself, and load what it reads") from None

    def _read_by(self, node_id: str) -> set[str]:
        """Itself, and what its own SQL reads."""
        nodes = self._manifest.nodes

        def step(key: str) -> list[str]:
            is_inlined = key in nodes and (key == node_id or nodes[key].is_ephemeral_model)
            return nodes[key].depends_on_nodes if is_inlined else []

        return reach([node_id], step)

    def _columns(self, sql: str) -> Sequence[tuple[str, str]]:
        def ask() -> list[tuple[str, str]]:
            empty = f"select * from (\n{sql}\n) as described where false"
            try:
                names = fetch(self._adapter, empty)[0]
                types = ", ".join(self._engine.type_of.format(column=f"shape.{quoted(name)}") for name in names)
                one_row = f"(select 1 as n) as one left join ({empty}) as shape on true"
                return list(zip(names, fetch(self._adapter, f"select {types} from {one_row}")[1][0], strict=True))
            except Exception as error:
                raise QueryError(recover(self._adapter, error)) from None

        return undisturbed(self._adapter, ask)

    def _warn(self, project: Project, filters: Filters) -> None:
        for node_id, places in filters.places.items():
            if undecided := next((place.undecided for _, place in places if place.undecided), None):
                said = f"{project.nodes[node_id].name} has several keys ({some(undecided)}), and does not say whose row"
                said += " it is. So a row with an erased id in any of them is read without its personal values"
                say(f"{safe(said)}.\n= help: {DECLARE_OWNER}")


def _declares_a_key(survey: EvidenceCollector, node: Node) -> bool:
    """A model that does not gets only what its parents let through."""
    tables = filter(None, (node, survey.facts.twin(node)))
    return any(column.subject for table in tables for column in table.columns)


def _at_or_below_shredded(project: Project) -> set[str]:
    """A shredded table keeps an erased id, and hands it on."""
    found: set[str] = set()
    for node in project.nodes.values():
        if node.privacy.erasure is Erasure.SHRED or found.intersection(node.parents):
            found.add(node.id)
    return found


def _prepare(survey: EvidenceCollector, node_ids: Collection[str]) -> None:
    """Give these nodes their lineage, and with it the staging models whose tests may say whose row it is."""
    nodes = survey.project.nodes
    above = (nodes[key] for key in reach(node_ids, lambda key: nodes[key].parents) if not nodes[key].has_query)
    several = [node for node in above if len(keys_of(survey.facts, node.id)) > 1]
    needed = {*node_ids, *(model.id for node in several for model in staging_models(survey.facts, node))}
    survey.limit_to(needed)
    survey.prepare(needed)
