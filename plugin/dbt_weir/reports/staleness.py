"""Says which manifest a command read, and whether it matches the project's files."""

from collections.abc import Iterator
from typing import Any

from dbt_weir.project.model import TOO_LARGE, FileCheck
from dbt_weir.reports.terminal import count, safe, some

_SHOWN = 2


def audited_lines(files: FileCheck | None) -> Iterator[str]:
    if files is None or files.changed:
        return
    if files.root is None:
        yield safe(f"Only the manifest was read ({files.manifest}): its project's files were not found to compare.")
    elif files.not_compared:
        yield safe(f"{files.manifest} matches the files that could be compared. If others changed, run `dbt compile`.")
        yield safe(f"Not compared: {not_compared(files, brief=True)}.")
    else:
        yield safe(f"{files.manifest} matches the project's files.")


def not_compared(files: FileCheck, *, brief: bool = False) -> str:
    """Return what could have changed unseen, with the reason for the large seeds given once."""
    seeds = [each.removesuffix(TOO_LARGE) for each in files.not_compared if each.endswith(TOO_LARGE)]
    parts = [each for each in files.not_compared if not each.endswith(TOO_LARGE)]
    if brief and len(parts) > _SHOWN + 1:
        parts[_SHOWN:] = [f"{len(parts) - _SHOWN:,} more that `--format json` lists"]
    if seeds:
        names = some([seed.rpartition("/")[2] for seed in seeds]) if brief else ", ".join(seeds)
        parts.append(f"{count(len(seeds), 'seed')} too large for dbt to hash ({names})")
    return "; ".join(parts)


def audited_json(files: FileCheck | None) -> dict[str, Any] | None:
    if files is None:
        return None
    compared = "not-at-hand" if files.root is None else "partly-compared" if files.not_compared else "same"
    return {
        "manifest": str(files.manifest),
        # None for a manifest without its project.
        "project_dir": files.root and str(files.root),
        # `same`, `changed`, `partly-compared` or `not-at-hand`.
        "files": "changed" if files.changed else compared,
        # The files that differ.
        "changed": files.changed,
        # What could have changed unseen, in words.
        "not_compared": files.not_compared,
    }
