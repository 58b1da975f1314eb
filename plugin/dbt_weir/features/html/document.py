"""Puts the data, the styles and the scripts into one file, which allows itself nothing else."""

import json
import re
from base64 import b64encode
from collections.abc import Mapping
from datetime import timezone
from hashlib import sha256
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

import msgspec

from dbt_weir import __version__
from dbt_weir.features.assess.result import Assessment
from dbt_weir.features.html.changes import changes_data
from dbt_weir.features.html.cost import cost_data
from dbt_weir.features.html.findings import findings_data
from dbt_weir.features.html.graph import graph_data
from dbt_weir.features.html.overview import overview_data
from dbt_weir.features.html.personal import personal_data
from dbt_weir.features.html.privacy import without_folders
from dbt_weir.project.descriptions import Description
from dbt_weir.reports.json import Json

_STYLES = ("theme", "frame", "parts", "overview", "personal", "cost", "lineage")
# They share one scope. A file's constants may use only those of the files before it.
_SCRIPTS = (
    *("dom", "words", "route", "status", "controls"),
    *("graph", "neighbourhood", "layout", "camera", "diagram", "inspector", "lineage"),
    *("overview", "findings", "personal", "cost", "changes", "app"),
)
# The marks that reorder text could make one name read as another.
_REORDERING = re.compile(r"\\u(?:202[a-e]|206[6-9])|\\\\")


def page(assessment: Assessment, described: Mapping[str, Description]) -> bytes:
    project = assessment.project
    data = without_folders(msgspec.to_builtins(_data(assessment, described)), (project.root, Path.cwd()))
    style = "".join(_asset(f"{name}.css") for name in _STYLES)
    script = "".join(_asset(f"{name}.js") for name in _SCRIPTS)
    gates = (f"<li>{escape(gate.title)}: {gate.status.value.replace('-', ' ')}</li>" for gate in assessment.gates)
    document = Template(_asset("page.html")).substitute(
        project=escape(data["about"]["project"]),
        decision=assessment.decision.value.replace("-", " ").capitalize(),
        gates="".join(gates),
        next_step=escape(data["overview"]["next_step"]),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        data=_embedded(data),
    )
    return document.encode(errors="replace")


def _data(assessment: Assessment, described: Mapping[str, Description]) -> Json:
    facts, project = assessment.facts, assessment.project
    facts.prepare(project.nodes)
    node_ids = list(project.nodes if assessment.selected is None else assessment.selected)
    about = {
        "project": project.name,
        "adapter": project.adapter,
        "target": assessment.target,
        "at": f"{assessment.at.astimezone(timezone.utc):%Y-%m-%d %H:%M} UTC",
        "weir": __version__,
        "selected": None if assessment.selected is None else len(node_ids),
        "nodes": len(project.nodes),
    }
    return {
        "version": 1,
        "about": about,
        "overview": overview_data(assessment),
        "findings": findings_data(assessment),
        "personal": personal_data(facts, node_ids),
        "cost": cost_data(facts, node_ids),
        "changes": assessment.diff and changes_data(assessment.diff),
        "graph": graph_data(facts, described),
    }


def _embedded(data: Json) -> str:
    """ASCII with no `<`, so that nothing in it can end its element or open a comment."""
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return _REORDERING.sub(lambda match: match[0] if match[0] == "\\\\" else f"\\{match[0]}", text)


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets").joinpath(name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"
