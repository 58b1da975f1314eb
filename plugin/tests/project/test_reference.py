"""docs/configuration.md is kept in step with the tables of keys."""

import re

from dbt_weir.project.meta import COLUMN_KEYS, KEYS_BY_PLACE, TABLE_KEYS
from dbt_weir.project.policy_settings import Settings
from dbt_weir.project.readers import reader_for
from workspace import ROOT

PAGE = ROOT / "docs" / "configuration.md"


def meta_table():
    rows = ["| Key | On | Meaning | Value |", "|---|---|---|---|"]
    for name, key in {**COLUMN_KEYS, **TABLE_KEYS}.items():
        places = ", ".join(place for place, keys in KEYS_BY_PLACE.items() if name in keys)
        rows.append(f"| `{name}` | {places} | {key.about} | {key.reader.help[0].upper()}{key.reader.help[1:]}. |")
    return "\n".join(rows)


def test_the_page_has_the_table_of_meta_keys():
    assert f"\n\n{meta_table()}\n\n" in PAGE.read_text(), f"Put this table in {PAGE.name}:\n{meta_table()}"


def test_the_page_lists_every_setting():
    first_cells = re.findall(r"^\| (`[^|]+) \|", PAGE.read_text().partition("## Meta keys")[0], re.MULTILINE)
    settings = set()
    for name, schema in reader_for(Settings).schema["properties"].items():
        is_section = "properties" in schema and "items" not in schema
        settings |= {f"{name}.{inner}" for inner in schema["properties"]} if is_section else {name}
    assert set(re.findall(r"`([\w.]+)`", " ".join(first_cells))) == settings
