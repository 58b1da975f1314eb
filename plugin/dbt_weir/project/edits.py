"""The files that no longer say what the manifest does."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dbt_weir.project.model import Kind, Project


def edited_files(project: Project, manifest: Path) -> Iterator[str]:
    """Only a file that was saved after the manifest is read. One that is not at hand is not known to differ."""
    written = manifest.stat().st_mtime_ns
    for node in project.nodes.values():
        if project.root and node.kind is Kind.MODEL and node.package == project.name and not node.python:
            file = project.root / node.path
            with suppress(OSError, ValueError):
                if file.stat().st_mtime_ns > written and differs(file, node.raw_code):
                    yield node.path


def saved_yaml(project: Project, manifest: Path) -> Iterator[str]:
    """The YAML files that were saved after the manifest. It holds no copy of them, so only the time can tell."""
    written = manifest.stat().st_mtime_ns
    paths = {node.yaml_path for node in project.nodes.values() if node.yaml_path and node.package == project.name}
    for path in sorted(paths):
        with suppress(OSError, ValueError):
            if project.root and (project.root / path).stat().st_mtime_ns > written:
                yield path


def differs(file: Path, code: str) -> bool:
    """In more than its layout."""
    return file.read_text("utf-8-sig").split() != code.removeprefix("\ufeff").split()
