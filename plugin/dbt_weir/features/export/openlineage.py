"""OpenLineage events, made with the official client's classes."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timezone
from typing import Any

from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import column_lineage_dataset as lineage
from openlineage.client.facet_v2 import (
    documentation_dataset,
    job_type_job,
    ownership_dataset,
    schema_dataset,
    tags_dataset,
)
from openlineage.client.serde import Serde
from openlineage.client.uuid import generate_new_uuid

from dbt_weir import __version__
from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.analysis.lineage import Link
from dbt_weir.features.export.fields import fields_of
from dbt_weir.project.descriptions import Description
from dbt_weir.project.graph import reach

PRODUCER = f"pkg:pypi/dbt-weir@{__version__}"
# These go from the most direct to the least. A path through ephemeral models gets the kind of its least direct step.
_KINDS = {
    "direct": lineage.Transformation("DIRECT", "IDENTITY"),
    "derived": lineage.Transformation("DIRECT", "TRANSFORMATION"),
    "counted": lineage.Transformation("DIRECT", "TRANSFORMATION", "only counted, or tested for NULL", masking=True),
    # weir does not keep whether it filters, joins, groups or sorts, so there is no subtype.
    "rows": lineage.Transformation("INDIRECT", None, "chooses, joins, groups or orders the rows"),
}


def as_lines(events: Iterable[RunEvent]) -> bytes:
    return "".join(f"{Serde.to_json(event)}\n" for event in events).encode()


class EventBuilder:
    def __init__(self, facts: Facts, described: Mapping[str, Description], namespace: str, job_namespace: str) -> None:
        self._facts, self._described = facts, described
        self._namespace, self._job_namespace = namespace, job_namespace
        self._facets: dict[str, dict[str, Any]] = {}
        # An ephemeral model is not a dataset, so lineage passes through it. This holds the links of its columns.
        self._ephemeral_links: dict[str, dict[str, tuple[Link, ...]]] = {}

    def events(self, node_id: str) -> Iterator[RunEvent]:
        """Describe a model as a run, which every catalog accepts.

        The job is weir's own, so it is not taken for dbt's.
        """
        model = self._facts.model(node_id)
        kind = job_type_job.JobTypeJobFacet("BATCH", "WEIR", "MODEL", producer=PRODUCER)
        job = Job(self._job_namespace, f"weir.{node_id}", {"jobType": kind})
        read = self._read_by(model)
        inlined = [self._facts.model(key) for key in read if self._is_ephemeral(key)]
        for each in inlined:
            if each.node.id not in self._ephemeral_links:
                self._ephemeral_links[each.node.id] = {name.lower(): links for name, links in self._links(each).items()}
        rows = self._through_ephemeral(
            link for each in (model, *inlined) for link in each.row_parents if link.node != node_id
        )
        columns = {name: lineage.Fields(self._inputs(links)) for name, links in self._links(model).items()}
        traced = lineage.ColumnLineageDatasetFacet(columns, self._inputs(rows), producer=PRODUCER)
        # A seed and the source that reads its table are one dataset.
        inputs = {self._name(key): key for key in read if not self._is_ephemeral(key)}
        facets = {**self._dataset_facets(node_id), **({"columnLineage": traced} if columns or rows else {})}
        common: dict[str, Any] = {"run": Run(str(generate_new_uuid())), "job": job, "producer": PRODUCER}
        yield RunEvent(eventType=RunState.START, eventTime=_now(), **common)
        yield RunEvent(
            eventType=RunState.COMPLETE,
            eventTime=_now(),
            inputs=[
                InputDataset(self._namespace, name, facets=self._dataset_facets(key)) for name, key in inputs.items()
            ],
            outputs=[OutputDataset(self._namespace, self._name(node_id), facets=facets)],
            **common,
        )

    def _read_by(self, model: Model) -> list[str]:
        def inputs(key: str) -> tuple[str, ...]:
            reader = self._facts.model(key)
            return reader.columns.inputs(reader.node) if key == model.node.id or self._is_ephemeral(key) else ()

        return sorted(reach([model.node.id], inputs) - {model.node.id}, key=self._facts.order.__getitem__)

    def _is_ephemeral(self, node_id: str) -> bool:
        return self._facts.project.nodes[node_id].materialized == "ephemeral"

    def _name(self, node_id: str) -> str:
        return ".".join(self._described[node_id].place)

    def _links(self, model: Model) -> dict[str, tuple[Link, ...]]:
        # Leave out a column whose inputs are not known, since a catalog would show it as a constant.
        listed = (
            column for column in model.lineage if column.parents or (column.resolved and not column.external_origins)
        )
        # What a column takes from its own table's earlier rows is not lineage between datasets.
        return {
            column.name: self._through_ephemeral(
                link for link in (*column.parents, *column.row_parents) if link.node != model.node.id
            )
            for column in listed
        }

    def _through_ephemeral(self, links: Iterable[Link]) -> tuple[Link, ...]:
        found = set()
        for link in links:
            if not self._is_ephemeral(link.node):
                found.add(link)
                continue
            columns, name = self._ephemeral_links.get(link.node, {}), link.column.lower()
            for inner in columns.get(name) or columns.get(name.partition(".")[0], ()):
                found.add(Link(inner.node, inner.column, max(link.kind, inner.kind, key=list(_KINDS).index)))
        return tuple(sorted(found))

    def _inputs(self, links: Iterable[Link]) -> list[lineage.InputField]:
        kinds: dict[tuple[str, str], list[lineage.Transformation]] = {}
        for link in links:
            columns = self._facts.model(link.node).columns
            # A catalog joins a field to its dataset's schema by the exact name, and a JSON key is not in it.
            key = link.column.lower()
            position = columns.index.get(key, columns.index.get(key.partition(".")[0]))
            column = link.column if position is None else columns.shape.names[position]
            is_part = position is not None and key not in columns.index and link.kind == "direct"
            kind = _KINDS["derived" if is_part else link.kind]
            known = kinds.setdefault((self._name(link.node), column), [])
            known += [] if kind in known else [kind]
        return [lineage.InputField(self._namespace, name, column, each) for (name, column), each in kinds.items()]

    def _dataset_facets(self, node_id: str) -> dict[str, Any]:
        if node_id not in self._facets:
            self._facets[node_id] = dict(_facets(self._facts.model(node_id), self._described[node_id]))
        return self._facets[node_id]


def _facets(model: Model, description: Description) -> Iterator[tuple[str, Any]]:
    fields = fields_of(model, description)
    if fields:
        columns = [schema_dataset.SchemaDatasetFacetFields(each.name, each.type, each.description) for each in fields]
        yield "schema", schema_dataset.SchemaDatasetFacet(columns, producer=PRODUCER)
    tags = [tags_dataset.TagsDatasetFacetFields("pii", kind, "WEIR", each.name) for each in fields for kind in each.pii]
    # A catalog replaces its tags with this list, so an empty one is sent only when the lineage shows that there are
    # none.
    if tags or not model.pii_gap:
        yield "tags", tags_dataset.TagsDatasetFacet(tags, producer=PRODUCER)
    if text := (description.description or "").strip():
        yield "documentation", documentation_dataset.DocumentationDatasetFacet(text, producer=PRODUCER)
    if model.node.owner:
        owners = [ownership_dataset.Owner(f"team:{model.node.owner}")]
        yield "ownership", ownership_dataset.OwnershipDatasetFacet(owners, producer=PRODUCER)


def _now() -> str:
    return datetime.now(timezone.utc).isoformat()
