"""Reads the project's weir.yml inside dbt, and decides whether a run that cannot be checked may go on."""

import re
from pathlib import Path
from typing import Any

from dbt_weir.bridge.messages import WeirError
from dbt_weir.errors import InputError
from dbt_weir.files import read_text
from dbt_weir.project.load import find_policy, with_baseline
from dbt_weir.project.policy import Policy
from dbt_weir.project.policy_file import POLICY_NAME, PolicyFile, read_policy

_ENFORCE = re.compile(r"""^enforce\s*:\s*["']?(\w*)""", re.IGNORECASE | re.MULTILINE)


def project_policy(config: Any) -> PolicyFile:
    return with_baseline(_weir_yml(config), [Path(config.project_root)])


def _weir_yml(config: Any) -> PolicyFile:
    path = find_policy([Path(config.project_root)])
    return read_policy(path) if path else PolicyFile()


def enforces_target(policy: Policy, target: str) -> bool:
    return policy.enforce is not None and (not policy.enforce.targets or target in policy.enforce.targets)


def cannot_check(config: Any, cause: str, *, always_stop: bool = False) -> str:
    """Raise WeirError if the run may not go on unchecked. Otherwise return the text for its summary.

    A broken weir.yml stops the run wherever it may enforce. With any other cause, `unverified: stop` decides.
    """
    try:
        policy = _weir_yml(config).policy
        stop = enforces_target(policy, config.target_name) and (always_stop or policy.stop_unverified)
    except InputError:
        path = Path(config.project_root, POLICY_NAME)
        text = read_text(path) if path.is_file() else ""
        stop = [word.lower() for word in _ENFORCE.findall(text)] != ["nowhere"]
    if stop:
        raise WeirError(f"weir cannot check this run, so no model was started.\n{cause}")
    return f"not-verified: nothing was checked.\n{cause}"
