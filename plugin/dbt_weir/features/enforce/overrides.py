"""WEIR_OVERRIDE, which lets one invocation past a finding."""

from collections.abc import Collection

from msgspec import Struct

VARIABLE = "WEIR_OVERRIDE"


class Request(Struct, frozen=True):
    model: str
    # A rule, or a whole check.
    rule: str
    reason: str

    def covers(self, rule: str, names: Collection[str]) -> bool:
        return self.model in names and self.rule in (rule.lower(), rule.partition("/")[0])


def parse_requests(text: str) -> tuple[list[Request], list[str]]:
    """The requests, one to a line, and the lines that are none."""
    requests, malformed = [], []
    for line in filter(None, map(str.strip, text.splitlines())):
        parts = [part.strip() for part in line.split(":", 2)]
        if len(parts) == 3 and all(parts):
            requests.append(Request(parts[0], parts[1].lower(), parts[2]))
        else:
            malformed.append(line)
    return requests, malformed
