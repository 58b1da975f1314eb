"""Two states of a project that are made with no dbt, and their review."""

import json
import tempfile
from pathlib import Path

from builders import exposure, model, not_null, source, write
from dbt_weir.features.diff.compare import compare
from dbt_weir.features.diff.review import review
from dbt_weir.features.diff.states.base import load_base
from dbt_weir.features.diff.states.revision import Revision
from dbt_weir.features.diff.states.sides import Sides
from dbt_weir.project.load import load

ORDERS = source("orders", {"id": "integer", "code": "varchar", "amount": "integer", "tax": "integer", "day": "date"})


def mart(name, sql, **config):
    return model(name, sql, folder="marts", **config)


def version(name, number, sql, *, latest=2, deprecated=None, **config):
    """In SQL, `$name_v2` is this version."""
    node = mart(f"{name}_v{number}", sql, **config)
    fields = {"version": number, "latest_version": latest, "deprecation_date": deprecated}
    return {**node, **fields, "unique_id": f"model.shop.{name}.v{number}", "alias": config.get("alias", node["alias"])}


def generic(on, column, kind, arguments=None, **config):
    test = not_null(on, column, **config)
    name = f"{kind}_{on}_{column}_{len(str(arguments))}"
    metadata = {"name": kind, "kwargs": arguments or {}}
    return {**test, "name": name, "unique_id": f"test.shop.{name}", "test_metadata": metadata}


def dashboard(*parents, name="board", **reads):
    return {**exposure(name, *parents, owner="sales"), "config": {"meta": {"reads": reads} if reads else {}}}


def state(folder, nodes, policy="", more=None, **settings):
    """`more` has further sections of the manifest."""
    path = write(folder, *nodes, policy=policy, **settings)
    manifest = json.loads(path.read_text())
    functions = {key: manifest["nodes"].pop(key) for key in list(manifest["nodes"]) if key.startswith("function.")}
    path.write_text(json.dumps({**manifest, "functions": functions, **(more or {})}))
    return path


def reviewed(before, after, *, policies=("", ""), **settings):
    with tempfile.TemporaryDirectory() as scratch:
        old = state(Path(scratch, "base"), before, policies[0], **settings)
        new = state(Path(scratch, "head"), after, policies[1], **settings)
        head = Revision(load(new, catalog=None, policy=Path(scratch, "head/weir.yml"), state=None))
        return review(compare(Sides(load_base(old, head), head)))


def short(unique_id):
    return unique_id.split(".", 2)[-1]


def changes(result):
    """Each as `class kind node.column`."""
    found = (verdict.change for verdict in result.verdicts)
    return sorted(
        f"{c.grade.value} {c.what.value} {'.'.join(filter(None, (short(c.node), c.column)))}".strip() for c in found
    )


def only(result):
    (verdict,) = result.verdicts
    return verdict


def affected(verdict):
    return sorted(map(short, verdict.change.affected))
