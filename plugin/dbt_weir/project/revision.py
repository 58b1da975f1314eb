"""One state of a project, with all that a comparison needs and an audit does not."""

import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.project import template_text, values
from dbt_weir.project.artifacts import ColumnConfig, Constraint, RawNode
from dbt_weir.project.baseline import Baseline
from dbt_weir.project.branches import Templates
from dbt_weir.project.consumers import Consumer, is_test, read_consumers
from dbt_weir.project.definitions import Definitions, digest, query_text
from dbt_weir.project.load import Loaded

_NAMING_MACROS = ("generate_alias_name", "generate_schema_name", "generate_database_name")
_FOLLOWS_THE_TARGET = re.compile(r"\btarget\b|\benv_var\b")
_READS_CONFIG = re.compile(r"\b(?:config|graph)\s*[.\[]|\bmodel\.(?:meta|columns)")
_WATERMARK = (".weir_window", ".weir__window_watermark")
_QUOTED = re.compile(r"""["'](\w+)["']""")
_CONFIG = re.compile(r"\bconfig\s*\(.*?(?:\}\}|\Z)", re.DOTALL)


class Template(Struct, frozen=True):
    """What a node's or a test's SQL is compiled from."""

    # Without its config() call.
    text: str
    macros: Mapping[str, str]
    # A hash of the vars and environment variables that it reads, where weir.json has one. Empty if it reads none.
    variables: str | None
    reads_target: bool
    reads_config: bool
    # It may write in a value from the data or the clock.
    moves: bool


class Test(Struct, frozen=True):
    id: str
    name: str
    # The generic test that it calls, or else its own name.
    kind: str
    column: str | None
    arguments: Mapping[str, Any]
    settings: Mapping[str, Any]
    parents: tuple[str, ...]
    sql: str | None
    is_singular: bool = False


class Place(Struct, frozen=True):
    database: str
    schema: str
    identifier: str

    def __str__(self) -> str:
        return ".".join(filter(None, (self.database, self.schema, self.identifier)))


class Revision:
    """`policy_known` is False for a base that came without its weir.yml, and was read under the other state's.

    `baseline` is a base's, where that is at hand. It is only compared, and accepts nothing.
    """

    def __init__(self, loaded: Loaded, policy_known: bool = True, baseline: Baseline | None = None) -> None:
        self.project, self.manifest, self.policy_file = loaded.project, loaded.manifest, loaded.policy_file
        self.policy_known, self.baseline = policy_known, baseline
        self.invocation = self.manifest.metadata.invocation_id
        self._inputs = loaded.evidence.inputs.get(self.invocation or "", {}) if loaded.evidence else {}
        self._raw = {**self.manifest.nodes, **(self.manifest.sources or {})}
        self._templates, self._definitions = Templates(self.manifest), Definitions(self.manifest)

    def template(self, key: str) -> Template:
        raw = self._raw[key]
        text = query_text(raw.raw_code or "")
        whole = f"{text}{raw.test_metadata.kwargs if raw.test_metadata else ''}"
        uses = self._definitions.uses(whole)
        macros = self._templates.macros_of(replace(raw, raw_code=whole))
        # dbt's own macros write in no data, and neither does the window in SQL that was compiled for analysis.
        still = ("macro.dbt.", f"macro.dbt_{self.project.adapter}.")
        own = [
            whole,
            *(
                body
                for name, body in macros.items()
                if not name.startswith(still) and not (key in self._inputs and name.endswith(_WATERMARK))
            ),
        ]
        reads_vars = bool(uses.vars or uses.env_vars)
        variables = self._inputs.get(key, "").partition("/")[2] or None
        return Template(
            text=text,
            macros={name: body.replace("\r\n", "\n") for name, body in macros.items()},
            variables=variables if reads_vars else "",
            reads_target=uses.target or bool(re.search(r"\.(?:schema|database)\b", whole)),
            reads_config=any(map(_READS_CONFIG.search, own)),
            moves=raw.setting("incremental_strategy") == "microbatch" or template_text.moves(own),
        )

    def source_text(self, key: str) -> str | None:
        return self._raw[key].raw_code

    def config(self, key: str) -> Mapping[str, Any]:
        raw = self._raw[key]
        own = {"freshness": raw.freshness, "loaded_at_field": raw.loaded_at_field, "external": raw.external}
        return {**(raw.config or {}), **own} if raw.resource_type == "source" else raw.config or {}

    def written(self, key: str) -> Mapping[str, Any]:
        """The config that the project sets, with its Jinja as far as dbt keeps that."""
        raw = self._raw[key]
        place = {"schema": raw.unrendered_schema, "database": raw.unrendered_database}
        return {**(raw.unrendered_config or {}), **{name: text for name, text in place.items() if text}}

    def by_target(self, key: str, setting: str) -> str | None:
        """The Jinja of a setting, if it makes the setting depend on the target or the environment."""
        calls = " ".join(_CONFIG.findall(self._raw[key].raw_code or ""))
        argument = re.search(rf"\b{re.escape(setting)}\s*=(.*?)(?:,\s*\w+\s*=(?!=)|\}}\}})", calls, re.DOTALL)
        text = argument[1] if argument else str(self.written(key).get(setting, ""))
        return "".join(text.split()) if _FOLLOWS_THE_TARGET.search(text) else None

    def place(self, key: str) -> Place:
        raw = self._raw[key]
        return Place(raw.database or "", raw.schema or "", raw.identifier or raw.alias or raw.name)

    def checksum(self, key: str) -> object:
        return (self._raw[key].checksum or {}).get("checksum")

    def deprecated_on(self, key: str) -> date | None:
        text = self._raw[key].deprecation_date
        try:
            return values.day(text) if text else None
        except ValueError:
            return None

    def is_latest(self, key: str) -> bool:
        return str(self._raw[key].version) == str(self._raw[key].latest_version)

    def constraints(self, key: str) -> set[tuple[str, tuple[str, ...]]]:
        """Each as its description and its columns. A foreign key's other end is left out: it names a schema."""
        return {
            (
                f"{each.type} ({' '.join(each.expression.split())})"
                if each.type in ("check", "custom") and each.expression
                else str(each.type),
                names,
            )
            for each, names in self._constraints(key)
        }

    def foreign_keys(self, key: str) -> dict[tuple[str, ...], tuple[str, ...]]:
        """By their own columns: the node that each points at, and then that node's columns."""
        ends = [(each, names) for each, names in self._constraints(key) if each.to]
        # Compiling a model replaces each `ref` here with its relation, so both spellings are brought to the node.
        parents = [(other, self._raw[other]) for other in self._raw[key].needs if ends and other in self._raw]
        return {
            names: (other, *map(str.lower, each.to_columns or ()))
            for each, names in ends
            for other, raw in parents
            if each.to == raw.relation_name or raw.name in _QUOTED.findall(each.to or "")[-1:]
        }

    def _constraints(self, key: str) -> list[tuple[Constraint, tuple[str, ...]]]:
        raw = self._raw[key]
        found = [(each, each.columns or ()) for each in raw.constraints or ()]
        found += [(each, (name,)) for name, column in (raw.columns or {}).items() for each in column.constraints or ()]
        return [(each, tuple(values.unquote(name).lower() for name in names)) for each, names in found]

    def column_tags(self, key: str) -> dict[str, frozenset[str]]:
        """Of each column that has any: dbt's tags, and the warehouse's, by which it masks or withholds values."""
        columns = (self._raw[key].columns or {}).items()
        tags = ((name, _tags(column) | _tags(column.config)) for name, column in columns)
        return {values.unquote(name): found for name, found in tags if found}

    @cached_property
    def naming(self) -> str:
        """A hash of the project's own macros that decide where its models are stored."""
        macros = self.manifest.macros or {}
        own = [key for key in sorted(macros) if key.endswith(_NAMING_MACROS) and not key.startswith("macro.dbt.")]
        return digest([template_text.tokens(macros[key].macro_sql) for key in own])

    @cached_property
    def names_tables(self) -> bool:
        return any(key.endswith(".generate_alias_name") and not key.startswith("macro.dbt") for key in self.macros)

    @cached_property
    def keeps_source_jinja(self) -> bool:
        return any(raw.unrendered_schema or raw.unrendered_database for raw in (self.manifest.sources or {}).values())

    @cached_property
    def macros(self) -> Mapping[str, str]:
        return {key: macro.macro_sql for key, macro in (self.manifest.macros or {}).items()}

    @cached_property
    def consumers(self) -> list[Consumer]:
        return read_consumers(self.manifest, self.project)

    @cached_property
    def tests(self) -> Mapping[str, list[Test]]:
        """By node. A singular test stands under each node that it reads, and under "" if it reads none."""
        found = defaultdict(list)
        for key, raw in self.manifest.nodes.items():
            if is_test(raw):
                for node_id in ([raw.tested_node] if raw.test_metadata else raw.needs) or [""]:
                    found[node_id or ""].append(_test(key, raw))
        for key, unit in (self.manifest.unit_tests or {}).items():
            test = Test(key, unit.name, unit.name, None, {"fixtures": unit.checksum}, {}, unit.needs, None)
            for node_id in unit.needs[:1]:
                found[node_id].append(test)
        return dict(found)


def _tags(said: ColumnConfig | None) -> frozenset[str]:
    if said is None or not (said.tags or said.policy_tags or said.databricks_tags or said.meta):
        return frozenset()
    labels = said.databricks_tags if isinstance(said.databricks_tags, dict) else {}
    masks = values.strings((said.meta or {}).get("masking_policy"))
    named = (*values.strings(said.tags), *values.strings(said.policy_tags), *masks)
    return frozenset((*named, *(f"{name}={value}" for name, value in labels.items())))


def _test(key: str, raw: RawNode) -> Test:
    generic = raw.test_metadata
    arguments = dict((generic and generic.kwargs) or {})
    arguments.pop("model", None)
    column = arguments.pop("column_name", None) or raw.column_name
    return Test(
        id=key,
        name=raw.name,
        kind=".".join(filter(None, (generic.namespace, generic.name))) if generic else raw.name,
        column=values.unquote(column) if isinstance(column, str) else None,
        arguments=arguments,
        settings=raw.config or {},
        parents=raw.needs,
        sql=raw.compiled_code,
        is_singular=generic is None,
    )
