"""One state of a project, with the details of its manifest that a comparison needs and an audit does not."""

import json
import re
from collections.abc import Mapping
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.features.diff.states import template_text
from dbt_weir.project import values
from dbt_weir.project.artifacts import Constraint, RawColumn, RawNode
from dbt_weir.project.baseline import Baseline
from dbt_weir.project.branches import Templates
from dbt_weir.project.consumers import Consumer, read_consumers
from dbt_weir.project.definitions import Definitions, digest, query_text
from dbt_weir.project.load import Loaded
from dbt_weir.project.node_details import NodeTest, deprecation_date, tests_by_node
from dbt_weir.project.policy_companions import read_texts, rule_names
from dbt_weir.project.staleness.files import plain_path

_NAMING_MACROS = ("generate_alias_name", "generate_schema_name", "generate_database_name")
_FOLLOWS_THE_TARGET = re.compile(r"\btarget\b|\benv_var\b")
_READS_CONFIG = re.compile(r"\b(?:config|graph)\s*[.\[]|\bmodel\.(?:meta|columns)")
_WATERMARK = (".weir_window", ".weir__window_watermark")
_QUOTED = re.compile(r"""["'](\w+)["']""")
_CONFIG = re.compile(r"\bconfig\s*\(.*?(?:\}\}|\Z)", re.DOTALL)


class Template(Struct, frozen=True):
    """What a node's or a test's SQL is compiled from."""

    # The template, without its config() call.
    text: str
    macros: Mapping[str, str]
    # A hash of the vars and environment variables that it reads, where weir.json has one. Empty if it reads none.
    variables: str | None
    reads_target: bool
    reads_config: bool
    # Whether compiling it may write in a value from the data or the clock.
    writes_watermark: bool


class Place(Struct, frozen=True):
    database: str
    schema: str
    identifier: str

    def __str__(self) -> str:
        return ".".join(filter(None, (self.database, self.schema, self.identifier)))


class Revision:
    """`policy_known` is False for a base that came without its weir.yml, and so was read under the head's.

    `baseline` and `rule_texts` (the custom rules, by file name) are those that came with a base. They are only
    compared with the head's: the baseline accepts nothing, and the rules are never run.
    """

    def __init__(
        self,
        loaded: Loaded,
        policy_known: bool = True,
        baseline: Baseline | None = None,
        rule_texts: Mapping[str, str] | None = None,
    ) -> None:
        self.project, self.manifest, self.policy_file = loaded.project, loaded.manifest, loaded.policy_file
        self.policy_known, self.baseline = policy_known, baseline
        policy, self.evidence = self.project.policy, loaded.evidence
        self.rule_texts = (
            read_texts(Path(policy.path or "").parent, rule_names(policy)) if rule_texts is None else rule_texts
        )
        self.invocation = self.manifest.metadata.invocation_id
        self._inputs = loaded.evidence.inputs.get(self.invocation or "", {}) if loaded.evidence else {}
        self._raw = {**self.manifest.nodes, **(self.manifest.sources or {}), **(self.manifest.functions or {})}
        self._built_in = ("macro.dbt.", f"macro.dbt_{self.project.adapter}.")
        self._called: dict[str | None, dict[str, str]] = {}
        self._templates, self._definitions = Templates(self.manifest), Definitions(self.manifest)

    def template(self, key: str) -> Template:
        raw = self._raw[key]
        text = query_text(raw.raw_code or "")
        whole = f"{text}{raw.test_metadata.kwargs if raw.test_metadata else ''}"
        uses = self._definitions.uses(whole)
        macros = self._templates.macros_of(replace(raw, raw_code=whole))
        # dbt's own macros write in no data, and neither does the window in SQL that was compiled for analysis.
        own = [
            whole,
            *(
                body
                for name, body in macros.items()
                if not name.startswith(self._built_in) and not (key in self._inputs and name.endswith(_WATERMARK))
            ),
        ]
        reads_vars = bool(uses.vars or uses.env_vars)
        variables = self._inputs.get(key, "").partition("/")[2] or None
        return Template(
            text=text,
            macros={name: body.replace("\r\n", "\n") for name, body in macros.items()},
            variables=variables if reads_vars else "",
            reads_target=uses.target or bool(re.search(r"\.(?:schema|database)\b|\bfunction\s*\(", whole)),
            reads_config=any(map(_READS_CONFIG.search, own)),
            writes_watermark=raw.setting("incremental_strategy") == "microbatch" or template_text.writes_watermark(own),
        )

    def own_macros(self, template: str | None = None) -> Mapping[str, str]:
        """Return the macros that a template may call, or all of them if none is given.

        Those of dbt and its adapter are left out.
        """
        if template not in self._called:
            found = (
                self.macros if template is None else self._templates.macros_of(RawNode("", "", "", raw_code=template))
            )
            self._called[template] = {key: found[key] for key in sorted(found) if not key.startswith(self._built_in)}
        return self._called[template]

    def hooks(self, key: str, with_macros: bool = True) -> list[str]:
        """The templates that dbt runs around a node's query, or the text of an on-run-start or on-run-end hook."""
        raw = self._raw[key]
        written = [raw.raw_code] if raw.resource_type == "operation" else [raw.setting("sql_header")]
        for hooks in filter(None, map(raw.setting, ("pre-hook", "post-hook"))):
            written += (
                hook.get("sql") if isinstance(hook, dict) else hook
                for hook in (hooks if isinstance(hooks, list) else [hooks])
            )
        texts = [text for text in written if text and isinstance(text, str)]
        return [*texts, *self.own_macros(" ".join(texts)).values()] if texts and with_macros else texts

    def hook_variables(self, key: str) -> str | None:
        """A hash of the vars that its hooks read, where weir.json has one."""
        return self._inputs.get(f"{key}#vars")

    def calls(self, key: str) -> set[str]:
        """The names, in lower case, of the functions that a node or a test may call."""
        raw, node = self._raw[key], self.project.nodes.get(key)
        texts = [raw.raw_code, raw.compiled_code, *((node.code.ordinary, node.code.full_refresh) if node else ())]
        texts += [] if raw.compiled_code else self.own_macros(raw.raw_code or "").values()
        functions = self.manifest.functions or {}
        named = {self.place(other).identifier.lower() for other in raw.needs if other in functions}
        return named.union(*map(template_text.called_names, texts))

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
        """Return the Jinja of a setting, if it makes the setting depend on the target or the environment."""
        calls = " ".join(_CONFIG.findall(self._raw[key].raw_code or ""))
        argument = re.search(rf"\b{re.escape(setting)}\s*=(.*?)(?:,\s*\w+\s*=(?!=)|\}}\}})", calls, re.DOTALL)
        text = argument[1] if argument else str(self.written(key).get(setting, ""))
        return "".join(text.split()) if _FOLLOWS_THE_TARGET.search(text) else None

    def place(self, key: str) -> Place:
        raw = self._raw[key]
        return Place(raw.database or "", raw.schema or "", raw.identifier or raw.alias or raw.name)

    def seed_checksums(self, key: str) -> dict[str, object]:
        """Return a seed's checksums under "dbt" and "weir".

        dbt's depends on the line ends, and dbt takes none of a large seed.
        """
        raw = self._raw[key]
        files = self.evidence.checksums.get(self.invocation or "", {}) if self.evidence else {}
        ours = files.get(raw.package_name, {}).get(plain_path(raw.original_file_path or ""))
        theirs = raw.checksum or {}
        return ({"weir": ours} if ours else {}) | (
            {} if theirs.get("name") == "path" else {"dbt": theirs.get("checksum")}
        )

    def deprecated_on(self, key: str) -> date | None:
        return deprecation_date(self._raw[key])

    def is_latest(self, key: str) -> bool:
        return str(self._raw[key].version) == str(self._raw[key].latest_version)

    def constraints(self, key: str) -> set[tuple[str, tuple[str, ...]]]:
        """Return each constraint's description and columns.

        A foreign key's other end is left out, since it names a schema.
        """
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
        """Map each foreign key's columns to the node that it points at, followed by that node's columns."""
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

    def column_tags(self, key: str) -> dict[str, dict[str, bool]]:
        """Return each column's tags and masks, each with whether the warehouse uses it to hide values."""
        raw = self._raw[key]
        docs = raw.setting("persist_docs")
        # dbt-bigquery writes policy tags along with the columns' descriptions, and a view cannot have any.
        is_applied = isinstance(docs, dict) and bool(docs.get("columns")) and raw.setting("materialized") != "view"
        tags = ((name, _tags(column, is_applied)) for name, column in (raw.columns or {}).items())
        return {values.unquote(name): found for name, found in tags if found}

    @cached_property
    def operations(self) -> list[str]:
        """The ids of the on-run-start and on-run-end hooks."""
        return [key for key in self.manifest.nodes if key.startswith("operation.")]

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
    def tests(self) -> Mapping[str, list[NodeTest]]:
        return tests_by_node(self.manifest)


def _tags(column: RawColumn, applies_policy_tags: bool) -> dict[str, bool]:
    found = {f"mask {json.dumps(column.column_mask, sort_keys=True)}": True} if column.column_mask else {}
    for source in filter(None, (column, column.config)):
        if source.tags or source.policy_tags or source.databricks_tags or source.meta:
            labels = source.databricks_tags if isinstance(source.databricks_tags, dict) else {}
            found |= {f"tag {name}": False for name in values.strings(source.tags)}
            found |= {f"tag {name}={value}": True for name, value in labels.items()}
            found |= {
                f"masking policy {name}": True for name in values.strings((source.meta or {}).get("masking_policy"))
            }
            for name in values.strings(source.policy_tags):
                found |= {f"policy tag {name}": True} | ({f"effect of {name}": True} if applies_policy_tags else {})
    return found
