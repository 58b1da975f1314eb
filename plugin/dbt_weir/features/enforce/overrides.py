"""WEIR_OVERRIDE, which lets a model past a finding for one dbt command."""

from collections.abc import Collection
from datetime import datetime, timezone
from threading import Lock
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.bridge.artifacts import target_folder
from dbt_weir.bridge.compat import environment_variable, get_invocation_id
from dbt_weir.bridge.messages import say
from dbt_weir.project.evidence import Override, update_evidence
from dbt_weir.project.model import Node
from dbt_weir.reports.terminal import safe

VARIABLE = "WEIR_OVERRIDE"


class Request(Struct, frozen=True):
    model: str
    # A rule, or a whole check.
    rule: str
    reason: str


class Overrides:
    """The requests in WEIR_OVERRIDE, one to a line, and the models that they have let through. Thread-safe."""

    def __init__(self, config: Any) -> None:
        self._config = config
        self._lock = Lock()
        self._used: set[tuple[Request, str, str]] = set()
        self._requests: list[Request] = []
        for line in filter(None, map(str.strip, environment_variable(VARIABLE).splitlines())):
            parts = [part.strip() for part in line.split(":", 2)]
            if len(parts) == 3 and all(parts):
                self._requests.append(Request(parts[0], parts[1].lower(), parts[2]))
            else:
                say(f"{VARIABLE} is ignored: `{safe(line)}` is not MODEL:RULE:REASON")

    def find(self, rule: str, names: Collection[str]) -> Request | None:
        """Return the first request that covers this rule for a node with one of these names."""
        covering = rule.lower(), rule.partition("/")[0]
        return next((each for each in self._requests if each.model in names and each.rule in covering), None)

    def use(self, request: Request, node: Node, rule: str) -> None:
        """Log and save that the model was let through. Call it before the model runs, in case the run is killed."""
        with self._lock:
            if (request, node.id, rule) in self._used:
                return
            self._used.add((request, node.id, rule))
        say(safe(f"{VARIABLE} lets {node.name} run despite {rule}: {request.reason}"))
        config, now = self._config, datetime.now(timezone.utc)
        record = Override(node.id, rule, request.reason, config.target_name, now, get_invocation_id())
        try:
            update_evidence(target_folder(config), lambda saved: replace(saved, overrides=(*saved.overrides, record)))
        except OSError as error:
            say(f"the override is only in this log, since weir.json cannot be written: {error}")

    def let_through(self) -> set[str]:
        return {node_id for _, node_id, _ in self._used}

    def unused_lines(self) -> list[str]:
        used = {request for request, _, _ in self._used}
        unused = (each for each in self._requests if each not in used)
        return [safe(f"  {VARIABLE} for {each.model}:{each.rule} let no model through") for each in unused]
