"""What differs between engines lives in warehouses/ and sql/. No other source file names an engine in its code."""

import ast
import re
from pathlib import Path

import pytest

import dbt_weir
from dbt_weir.warehouses.registry import ENGINES, engine_for

SOURCE = Path(dbt_weir.__file__).parent
NAMES = {*ENGINES, *(engine_for(name).title.lower() for name in ENGINES)}
ENGINE_FOLDER = re.compile(rf"dbt_weir\.warehouses\.({'|'.join(ENGINES)})\b")


def lines_that_name_an_engine(code):
    """A comparison, a table or a match needs the name as a text, and isinstance needs the engine's class."""
    found = set()
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Constant(value=str(text)) if text.lower() in NAMES or ENGINE_FOLDER.match(text):
                found.add(node.lineno)
            case ast.Call(func=ast.Name(id="dict")) if any(keyword.arg in NAMES for keyword in node.keywords):
                found.add(node.lineno)
            case ast.Import() | ast.ImportFrom():
                package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found.update(node.lineno for alias in node.names if ENGINE_FOLDER.match(package + alias.name))
    return sorted(found)


def test_no_file_outside_warehouses_and_sql_names_an_engine():
    files = [path for path in SOURCE.rglob("*.py") if path.relative_to(SOURCE).parts[0] not in ("warehouses", "sql")]
    found = [
        f"{path.relative_to(SOURCE)}:{line}"
        for path in files
        for line in lines_that_name_an_engine(path.read_text(encoding="utf-8"))
    ]

    assert SOURCE / "api.py" in files
    assert found == [], "add a fact or a method to Engine, and ask for that"


@pytest.mark.parametrize(
    "code",
    [
        "if adapter.type() == 'duckdb': pass",
        "is_proven = adapter in ('postgres', 'other')",
        "quote = {'bigquery': '`'}.get(adapter)",
        "quotes = dict(spark='`')",
        "is_cloud = engine.title.startswith('Snowflake')",
        "match adapter:\n    case 'trino': pass",
        "from dbt_weir.warehouses.duckdb.engine import DuckDB",
        "from dbt_weir.warehouses import trino",
        "import dbt_weir.warehouses.postgres.queries",
    ],
)
def test_each_way_to_branch_on_an_engine_is_found(code):
    assert len(lines_that_name_an_engine(code)) == 1


def test_prose_may_name_an_engine():
    code = '"""DuckDB locks its file."""\nfrom dbt_weir.warehouses.engine import Engine  # not duckdb'

    assert lines_that_name_an_engine(code) == []
