"""The headings under which `weir --help` lists the commands."""

from collections.abc import Collection, Iterator

OTHER = "Other commands"
# In the order in which a team comes to need them.
_PURPOSES = {
    "Start here": ("audit", "explain", "init", "suggest", "baseline"),
    "Understand the project": ("lineage", "impact", "pii", "cost", "report"),
    "Review a change": ("diff", "try", "replay", "compare", "assess"),
    "Run the warehouse": ("status", "history", "rejected", "rollback", "backfill", "erase", "experiment"),
    "Reference and exports": ("rules", "schema", "export"),
}


def by_purpose(commands: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    placed = {name for names in _PURPOSES.values() for name in names}
    for purpose, names in (*_PURPOSES.items(), (OTHER, sorted(set(commands) - placed))):
        if present := [name for name in names if name in commands]:
            yield purpose, present
