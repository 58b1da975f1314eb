"""Puts the data, the styles and the scripts into one file, which may load nothing else."""

import json
import re
from base64 import b64encode
from collections.abc import Mapping
from hashlib import sha256
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

import msgspec

from dbt_weir.features.assess.result import Assessment
from dbt_weir.features.html.data import page_data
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
    data = without_folders(msgspec.to_builtins(page_data(assessment, described)), (project.root, Path.cwd()))
    style = "".join(_asset(f"{name}.css") for name in _STYLES)
    script = "".join(_asset(f"{name}.js") for name in _SCRIPTS)
    criteria = (
        f"<li>{escape(criterion.title)}: {criterion.status.value.replace('-', ' ')}</li>"
        for criterion in assessment.criteria
    )
    document = Template(_asset("page.html")).substitute(
        project=escape(data["about"]["project"]),
        decision=assessment.decision.value.replace("-", " ").capitalize(),
        gates="".join(criteria),
        next_step=escape(data["overview"]["next_step"]),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        data=_embedded(data),
    )
    return document.encode(errors="replace")


def _embedded(data: Json) -> str:
    """Encode the data as ASCII with no `<`, so that nothing in it can end its script element or open a comment."""
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return _REORDERING.sub(lambda match: match[0] if match[0] == "\\\\" else f"\\{match[0]}", text)


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets").joinpath(name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"
