"""Projects with catalog sizes and saved dry runs, for the tests of cost."""

from msgspec.structs import replace

from audited import scans
from builders import project
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit

GB = 10**9


def facts_of(*nodes, stored=None, scanned=None, **settings):
    """`stored` and `scanned` map the last part of a node's id to its table's size, and to its saved dry run."""
    loaded = project(*nodes, **settings)
    known = {}
    for key, node in loaded.nodes.items():
        name = key.rpartition(".")[2]
        cost = scans(scanned[name]) if name in (scanned or {}) else None
        known[key] = replace(node, stored_bytes=(stored or {}).get(name), cost=cost)
    return Facts(replace(loaded, nodes=known))


def cost_audit(*nodes, select=None, **settings):
    selected = select and [f"model.shop.{name}" for name in select]
    return run_audit(facts_of(*nodes, **settings), selected, ["cost"])
