"""dbt_project.yml, read as dbt reads it."""

import os
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.project.yaml_loader import load_yaml

PROJECT_FILE = "dbt_project.yml"


class Folders(Struct, frozen=True):
    """Where dbt looks for macros and for generic tests. A path written in Jinja is left out."""

    macros: tuple[Path, ...]
    generic_tests: tuple[Path, ...]


def read_folders(root: Path) -> Folders:
    path, settings = root / PROJECT_FILE, read_settings(root)

    def folders(key: str, default: str) -> tuple[Path, ...]:
        names = [default] if settings.get(key) is None else settings[key]
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise InputError(path, f"{key} is not a list of folders", f'write it as {key}: ["{default}"]')
        return tuple(Path(os.path.normpath(root / name)) for name in names if "{{" not in name and "{%" not in name)

    return Folders(
        folders("macro-paths", "macros"), tuple(tests / "generic" for tests in folders("test-paths", "tests"))
    )


def read_settings(root: Path) -> dict[str, Any]:
    return parse_settings(root / PROJECT_FILE, read_source(root / PROJECT_FILE))


def read_source(path: Path) -> str:
    """Read a file that may be edited, keeping its byte-order mark and its line ends."""
    try:
        return path.read_bytes().decode()
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}", "check the path and its permissions") from error
    except UnicodeDecodeError as error:
        raise InputError(path, "is not UTF-8", "save it as UTF-8") from error


def parse_settings(path: Path, source: str) -> dict[str, Any]:
    try:
        # dbt strips the file, so a block scalar that ends it has no final line break.
        settings = load_yaml(source.rstrip())
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(path, f"is not valid YAML: {_problem(error)}", "correct it, then try again") from error
    if not isinstance(settings, dict):
        raise InputError(path, "holds no settings", "write it as lines of `key: value`")
    return settings


def _problem(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"{error.problem} (line {error.problem_mark.line + 1})"
    return str(error).splitlines()[0]


def usual_target_folder(root: Path) -> Path:
    """Return where the user's own dbt commands write. weir's commands tell dbt to write elsewhere."""
    written = read_settings(root).get("target-path")
    plain = written if isinstance(written, str) and "{" not in written else None
    return root / (os.environ.get("DBT_ENGINE_TARGET_PATH") or os.environ.get("DBT_TARGET_PATH") or plain or "target")
