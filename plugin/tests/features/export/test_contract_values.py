"""A contract lists a column's accepted values only where nothing suggests that they are someone's."""

import pytest

from builders import column, model, source, write
from dbt_weir.cli.main import run
from diffed import generic

PEOPLE = source("people", {"kind": "text", "email": "text", "name": column("text", pii="name")})


@pytest.mark.parametrize(
    ("name", "shows", "is_listed"), [("kind", "ordinary", True), ("email", "ordinary", False), ("kind", None, False)]
)
def test_accepted_values(tmp_path, capfd, monkeypatch, name, shows, is_listed):
    monkeypatch.chdir(tmp_path)
    mart = model("m", f"select {name} from $people", folder="marts", columns=[name], shows=shows)
    write(tmp_path, PEOPLE, mart, generic("m", name, "accepted_values", {"values": ["a-value"]}), policy="")
    assert run(["export", "odcs"]) == 0
    assert ("a-value" in capfd.readouterr().out) is is_listed
