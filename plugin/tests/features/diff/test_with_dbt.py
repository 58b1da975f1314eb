"""What the diff reads from real dbt's artifacts, with nothing of the base but a copy of its target folder."""

import shutil
from importlib.metadata import version

import pytest

from workspace import Workspace

RULES = """\
from dbt_weir.api import rule

@rule("custom/quiet", default="fail")
def quiet(model):
    yield from ()
"""
FILES = {
    "rules.py": RULES,
    "functions/gross.sql": "x * 2",
    "functions/gross.yml": """\
        functions:
          - {name: gross, arguments: [{name: x, data_type: integer}], returns: {data_type: integer}}
    """,
    "macros/udfs.sql": """\
        {% macro udfs() %}
        create or replace macro {{ target.schema }}.net(x) as x - {{ var('fee', 1) }};
        create or replace macro {{ target.schema }}.same(x) as x;
        {% endmacro %}
    """,
    "models/marts/m.sql": "select {{ function('gross') }}(1) as a, net(1) as b, same(1) as c",
    "models/marts/m.yml": "models: [{name: m, columns: [{name: c, column_mask: {function: hide}}]}]",
}


@pytest.mark.slow
@pytest.mark.skipif(version("dbt-core").startswith("1.10."), reason="dbt 1.10 has no function nodes")
def test_functions_masks_and_the_policys_other_files(tmp_path):
    space = Workspace.tiny(tmp_path / "shop", FILES, policy="custom_rules: rules.py")
    space.edit("dbt_project.yml", '"{{ weir_guard() }}"', '"{{ weir_guard() }}", "{{ udfs() }}"')
    space.dbt("compile")
    shutil.copytree(space.root / "target", tmp_path / "base")

    space.write({"functions/gross.sql": "x * 3", "rules.py": RULES.replace("fail", "warn")})
    space.edit("models/marts/m.yml", ", column_mask: {function: hide}", "")
    space.dbt("compile", "--target", "prod", "--vars", "{fee: 2}")
    assert space.weir("baseline").returncode == 0
    changes = space.report("diff", "--base", tmp_path / "base")["changes"]
    assert sorted((each["kind"], each["column"] or "", each["loosens"]) for each in changes) == [
        ("column-tag", "c", True),
        ("config", "", False),
        *[("function", "", False)] * 2,
        ("logic", "a", False),
        ("logic", "b", False),
        *[("policy", "", True)] * 2,
    ]

    for name in ("weir.json", "partial_parse.msgpack"):
        (space.root / "target" / name).unlink()
    assert space.report("audit")["audited"]["changed"] == []
    space.write({"functions/gross.sql": "x * 4"})
    assert space.report("audit")["audited"]["changed"] == ["functions/gross.sql"]
