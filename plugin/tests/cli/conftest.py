import json

import pytest

from dbt_weir.cli.main import run


@pytest.fixture
def weir(capsys):
    def call(*args):
        code = run(args)
        return code, *capsys.readouterr()

    return call


@pytest.fixture
def weir_json(weir):
    def call(*args):
        code, out, err = weir(*args, "--format", "json")
        assert err == ""
        document = json.loads(out)
        assert document["schema_version"] == 1
        return code, document

    return call
