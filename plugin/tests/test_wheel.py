"""What a user installs: a wheel, built from the sdist, outside the checkout."""

import json
import os
import site
import subprocess
import sys
import sysconfig
import venv
import zipfile
from email import message_from_bytes
from pathlib import Path

import pytest
from packaging.requirements import Requirement

pytestmark = pytest.mark.slow

pytest.importorskip("hatchling", reason="building the wheel needs hatchling, from the dev extra")

REPO = Path(__file__).parents[2]

PROJECT = {
    "dbt_project.yml": "name: shop\nprofile: shop\n",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}\n",
    "models/sound.sql": "select 1 as id",
    "models/uncontracted.sql": "{{ config(access='public') }} select 1 as id",
}


def run(*command, cwd, exits=0):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | {"DO_NOT_TRACK": "1"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == exits, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "hatchling", "build", "--target", "sdist", "--directory", dist, cwd=REPO)
    (sdist,) = dist.iterdir()
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-index", "--no-build-isolation", sdist, cwd=dist)
    (built,) = dist.glob("*.whl")
    return built


def test_the_wheel_holds_the_plugin_and_the_shipped_files_alone(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    code = [*REPO.glob("plugin/dbt_weir/**/*.py"), REPO / "plugin/dbt_weir/py.typed"]
    code += [*REPO.glob("plugin/dbt_weir/features/html/assets/*"), REPO / "plugin/dbt_weir/checks/personal/weights.bin"]
    sql = [*REPO.glob("macros/weir/*.sql"), *REPO.glob("tests/generic/weir_*.sql")]
    assert {name for name in names if not name.startswith("dbt_weir/")} == set()
    assert names >= {path.relative_to(REPO / "plugin").as_posix() for path in code}
    assert {name for name in names if name.startswith("dbt_weir/dbt_files/")} == {
        f"dbt_weir/dbt_files/{path.relative_to(REPO).as_posix()}" for path in sql
    }


def test_only_an_extra_brings_dbt(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
        needs = [Requirement(line) for line in message_from_bytes(archive.read(name)).get_all("Requires-Dist")]

    def dbt_packages(extra):
        wanted = (need.name for need in needs if not need.marker or need.marker.evaluate({"extra": extra}))
        return {name for name in wanted if name.startswith("dbt")}

    assert dbt_packages("") == set()
    assert dbt_packages("duckdb") == {"dbt-core", "dbt-duckdb"}


def test_an_installed_wheel_governs_another_project(wheel, tmp_path):
    home, project = tmp_path / "venv", tmp_path / "shop"
    venv.create(home, symlinks=os.name != "nt")
    scripts = home / Path(sysconfig.get_path("scripts")).name
    python = scripts / "python"
    run(sys.executable, "-m", "pip", "--python", home, "install", "--no-deps", "--no-index", wheel, cwd=tmp_path)
    # Borrow this environment's dependencies. Its own path files are not read, so the checkout stays out of reach.
    (packages,) = home.rglob("site-packages")
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    assert str(home) in run(python, "-c", "import dbt_weir; print(dbt_weir.__file__)", cwd=tmp_path)
    for name, text in PROJECT.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)

    run(scripts / "weir", "init", "--enforce", cwd=project)
    log = run(python, "-c", "from dbt.cli.main import cli; cli()", "build", cwd=project, exits=1)
    audit = json.loads(run(scripts / "weir", "audit", "--format", "json", cwd=project, exits=1))

    results = json.loads((project / "target/run_results.json").read_text())["results"]
    models = {row["unique_id"]: row["status"] for row in results if row["unique_id"].startswith("model.")}
    assert models == {"model.shop.sound": "success", "model.shop.uncontracted": "error"}
    assert "contract/missing" in log
    failures = [(row["node"], row["rule"]) for row in audit["findings"] if row["status"] == "fail"]
    assert failures == [("model.shop.uncontracted", "contract/missing")]
