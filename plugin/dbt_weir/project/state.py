"""Slim CI: what this run did not compile or see is taken from another state of the project."""

from msgspec.structs import replace

from dbt_weir.project.artifacts import Manifest
from dbt_weir.project.branches import Templates
from dbt_weir.project.meta import merge
from dbt_weir.project.model import Code, Node, Observed, Project


def with_state(project: Project, manifest: Manifest, other: Project, other_manifest: Manifest) -> Project:
    templates, other_templates = Templates(manifest), Templates(other_manifest)
    unchanged: set[str] = set()

    def same_query(node: Node, old: Node) -> bool:
        raw, old_raw = manifest.nodes.get(node.id), other_manifest.nodes.get(node.id)
        return (
            raw is not None
            and old_raw is not None
            and node.raw_code != ""
            and (node.raw_code.splitlines(), node.materialized) == (old.raw_code.splitlines(), old.materialized)
            and set(node.parents) == set(old.parents)
            # Rendered config differs by target. This is what dbt's state:modified compares.
            and raw.unrendered_config == old_raw.unrendered_config
            and templates.macros_of(raw) == other_templates.macros_of(old_raw)
            and all(same_injection(parent) for parent in node.parents)
        )

    def same_injection(parent: str) -> bool:
        """An ephemeral parent's SQL is part of its child's."""
        materializations = (project.nodes[parent].materialized, other.nodes[parent].materialized)
        return parent in unchanged or "ephemeral" not in materializations

    def lacks_catalog(node: Node) -> bool:
        """Whether a source's partitioning, if the other state has one, can only have come from its catalog."""
        raw = (other_manifest.sources or {}).get(node.id)
        if raw is None or node.partition_by or (node.observed and not node.observed.live):
            return False
        return not raw.external and "partition_by" not in merge(raw.source_meta, raw.meta, raw.setting("meta"))

    nodes = dict(project.nodes)
    for node in project.nodes.values():
        if old := other.nodes.get(node.id):
            if node.has_query and same_query(node, old):
                unchanged.add(node.id)
            nodes[node.id] = _borrow(node, old, node.id in unchanged)
            if lacks_catalog(node):
                nodes[node.id] = replace(nodes[node.id], partition_by=old.partition_by)
    return replace(project, nodes=nodes)


def _borrow(node: Node, old: Node, unchanged: bool) -> Node:
    node = replace(
        node,
        relations=tuple(dict.fromkeys(node.relations + old.relations)),
        # Whatever saw them then, they may be stale now.
        observed=node.observed or (Observed(old.observed.columns) if old.observed else None),
    )
    # A var can change the SQL of an unchanged file, so a branch that failed here is not replaced.
    if not unchanged or node.code.error:
        return node
    code = Code(node.code.ordinary or old.code.ordinary, node.code.full_refresh or old.code.full_refresh)
    return replace(node, code=code, described=node.described if node.code.ordinary else old.described)
