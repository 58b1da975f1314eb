"""The files that belong to the policy besides weir.yml: the baseline, and the team's own rules."""

import os
from collections.abc import Iterable
from pathlib import Path

from dbt_weir.errors import InputError
from dbt_weir.files import require_text
from dbt_weir.project.baseline import BASELINE_NAME, MAX_BASELINE_BYTES
from dbt_weir.project.policy import Policy
from dbt_weir.project.policy_file import parse_policy


def rule_names(policy: Policy) -> list[str]:
    """The files of the custom rules, as paths from the folder of weir.yml."""
    return [Path(os.path.relpath(file, Path(policy.path or "").parent)).as_posix() for file in policy.custom_rules]


def read_texts(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """The text of each of these files that exists. None of them is run."""
    found = (name for name in names if (folder / name).is_file())
    return {name: require_text(folder / name, MAX_BASELINE_BYTES, "restore the file from git") for name in found}


def companions(root: Path, policy_text: str | None) -> dict[str, str] | None:
    """Return the texts that weir.json keeps for a later diff, or None if they cannot be read."""
    try:
        return read_texts(root, [BASELINE_NAME, *rule_names(parse_policy(policy_text or "").policy)])
    except InputError:
        return None
