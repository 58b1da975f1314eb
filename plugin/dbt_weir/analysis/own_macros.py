"""Finds the project's macros that a template calls. dbt's and weir's are left out, as an upgrade replaces them."""

from dbt_weir.analysis.facts import Facts
from dbt_weir.project.artifacts import Manifest, Metadata, RawNode
from dbt_weir.project.branches import Templates
from dbt_weir.project.staleness.files import built_in_packages


def own_macros(facts: Facts, template: str) -> list[str]:
    """Return the text of each macro, in the order of their ids."""
    return list(own_macros_by_id(facts, template).values())


def own_macros_by_id(facts: Facts, template: str) -> dict[str, str]:
    templates, built_in = facts.once(_templates)
    called = sorted(templates.macros_of(RawNode("model", "", "", raw_code=template)).items())
    return {key: text for key, text in called if key.split(".")[1] not in built_in and "weir_" not in key.split(".")[2]}


def _templates(facts: Facts) -> tuple[Templates, set[str]]:
    macros = dict(facts.project.macros)
    return Templates(Manifest(Metadata(""), {}, macros=macros)), built_in_packages(macros)
