"""A small project with every piece of evidence saved, made with no dbt, and ways to take a piece away."""

import json
import os
import shutil
from datetime import datetime, timedelta, timezone

from msgspec.structs import replace

from builders import column, exposure, model, not_null, source, write
from dbt_weir.commands.options import Inputs
from dbt_weir.features.assess.command import assessed
from dbt_weir.project.definitions import Definitions
from dbt_weir.project.evidence import Entry, update_evidence, with_invocation
from dbt_weir.project.load import load
from dbt_weir.project.model import Code, Cost
from dbt_weir.state.results.signatures import replay_signature, signatures
from dbt_weir.state.results.store import Ending, ReplayResult, Result, update_results
from dbt_weir.warehouses.connection import Accuracy, Estimate

STAGED, ORDERS, SOURCE = "model.shop.staged", "model.shop.orders", "source.shop.raw.orders_in"
TEST, SKEW = "test.shop.not_null_orders_id", "test.shop.skew"
POLICY = "enforce: everywhere\n"


def generic(name, on, test_name, **config):
    test = not_null(on, "id", **config)
    return {**test, "unique_id": f"test.shop.{name}", "name": name, "test_metadata": {"name": test_name}}


def nodes(**changed):
    limits = {"warn_after": {"count": 6, "period": "hour"}, "error_after": {"count": 12, "period": "hour"}}
    orders = {"materialized": "incremental", "unique_key": "id", "contract": True, "on_schema_change": "fail"}
    usual = {
        "source": source("orders_in", {"id": "int"}, fields={"freshness": limits, "loaded_at_field": "at"}),
        "staged": model("staged", "select id from $orders_in", materialized="view"),
        "orders": model(
            "orders",
            "select id from $staged",
            folder="marts",
            columns={"id": column("int")},
            meta={"scan_budget": "1 GB", "owner": "sales"},
            **orders,
        ),
        "test": not_null("orders", "id"),
        "skew": generic("skew", "orders", "weir_skew"),
        "exposure": exposure("board", "orders"),
    }
    return [node for node in {**usual, **changed}.values() if node]


class Release:
    def __init__(self, root, policy=POLICY, **changed):
        self.root, self.target, self.base = root / "shop", root / "shop" / "target", root / "base"
        self.parse(policy, **changed)
        self.run_everything()
        shutil.copytree(self.target, self.base)

    def parse(self, policy=POLICY, target="prod", **changed):
        """As a dbt command that runs nothing does."""
        self.manifest = write(self.root, *nodes(**changed), policy=policy)
        self.edit_manifest(lambda document: document["metadata"].update(invocation_id="now"))
        update_evidence(self.target, lambda saved: with_invocation(saved, "now", {}, policy, target))

    def edit_manifest(self, change):
        document = json.loads(self.manifest.read_text())
        change(document)
        self.manifest.write_text(json.dumps(document))

    def run_everything(self):
        loaded = load(self.manifest, catalog=None, policy=self.root / "weir.yml", state=None)
        project, at = loaded.project, datetime.now(timezone.utc) - timedelta(minutes=5)
        present = signatures(loaded.manifest, project, {})
        runs = {key: Result(code, Ending.PASSED, at, at, gated=True, age=60) for key, code in present.items()}
        replays = {
            key: ReplayResult(replay_signature(node, present[key]), at, 8, True)
            for key, node in project.nodes.items()
            if node.incremental
        }
        update_results(self.target, lambda saved: replace(saved, runs={"prod": runs}, replays={"prod": replays}))
        definition = Definitions(loaded.manifest).hashes(project.nodes.values(), {})[ORDERS]
        sql = project.nodes[ORDERS].code.ordinary
        entry = Entry(definition, Code(sql, sql), cost=Cost("prod", at, Estimate(1000, Accuracy.EXACT, "plan")))
        update_evidence(self.target, lambda saved: replace(saved, nodes={ORDERS: entry}))

    def change(self, key, section="runs", **fields):
        """With no fields, remove the result."""

        def changed(saved):
            results = dict(getattr(saved, section)["prod"])
            old = results.pop(key)
            return replace(
                saved, **{section: {"prod": {**results, key: replace(old, **fields)} if fields else results}}
            )

        update_results(self.target, changed)

    def save_later(self, name, text):
        path = self.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        os.utime(path, (self.manifest.stat().st_mtime + 5,) * 2)

    def flags(self):
        return ["--manifest", str(self.manifest), "--policy", str(self.root / "weir.yml"), "--base", str(self.base)]

    def assess(self, *select):
        return assessed(Inputs(self.manifest, None, self.root / "weir.yml", None, select, False), self.base)


def statuses(assessment):
    return {criterion.id: criterion.status.value for criterion in assessment.criteria}


def blockers(assessment):
    """What blocks approval, by criterion."""
    texts = {
        criterion.id: [proof.text for proof in criterion.evidence if proof.blocking]
        for criterion in assessment.criteria
    }
    return {key: "\n".join(found) for key, found in texts.items() if found}
