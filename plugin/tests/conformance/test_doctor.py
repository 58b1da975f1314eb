"""`weir doctor` finds that the engine's operations work, names a missing privilege, and leaves nothing behind."""

import pytest

from dbt_weir.warehouses.engine import Operation


@pytest.fixture(scope="module")
def shop(project):
    project.create({"models/shop.yml": project.sources("{name: sales}")})
    project.create_source("sales", {"id": "int"}, [(1,)])
    return project


def scratch_schemas(target):
    return {schema for schema in target.schemas() if schema.startswith("weir_doctor_")}


def test_every_operation_works_and_what_a_killed_run_left_is_removed(shop, target):
    before, others = shop.contents(), scratch_schemas(target)
    target.killed("weir", ["doctor"], ["create .*table .*weir_doctor_"])
    assert scratch_schemas(target) - others

    done = shop.weir("doctor")

    found = {each["operation"]: each["status"] for each in done.json["operations"]}
    expected = {one.name.lower(): "works" if target.engine.can(one) else "unsupported" for one in Operation}
    assert (done.code, found) == (0, expected), done.out
    assert scratch_schemas(target) <= others
    assert shop.contents() == before


def test_a_missing_privilege_is_named(shop, target):
    if target.read_only is None:
        pytest.skip("this target's server has no roles")

    with target.read_only():
        shop.write_profile(target.output())
        done = shop.weir("doctor")

    shop.write_profile(target.output())
    found = done.json["operations"]
    failed = {each["operation"]: each["missing_privilege"] for each in found if each["status"] == "fails"}
    assert failed.keys().isdisjoint({"scan", "compare", "dry_run"}), done.out
    assert (done.code, done.json["decision"]) == (1, "blocked"), done.out
    assert failed.keys() >= {name for name in ("gate", "erase") if target.engine.can(Operation[name.upper()])}
    assert set(failed.values()) == {"CREATE SCHEMA"}, done.out
