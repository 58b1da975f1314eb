"""Contracts for the published models that have none. Each is one that dbt accepts for the model as it is."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from dbt_weir.analysis.facts import Model
from dbt_weir.analysis.node_columns import type_of
from dbt_weir.features.suggest.columns import ColumnEvidence, Columns
from dbt_weir.features.suggest.report import Draft, NotDrafted, Outcome
from dbt_weir.project.artifacts import Manifest, RawNode
from dbt_weir.project.model import Node
from dbt_weir.project.values import unquote
from dbt_weir.reports.terminal import count, some
from dbt_weir.sql.quoting import reserved_words
from dbt_weir.state.edits.properties import (
    BY_HAND,
    CannotAddError,
    Document,
    Properties,
    as_written,
    editable,
    entry_named,
    entry_of,
    folded,
    position,
    yaml_path,
)
from dbt_weir.state.edits.yaml_additions import load, with_order
from dbt_weir.warehouses.engine import Engine

KIND = "contracts"
_MATERIALIZATIONS = ("table", "view", "incremental")
# dbt requires one of these with a contract. Unlike `fail`, the first stops no run that works under `ignore`.
_ON_SCHEMA_CHANGE = ("append_new_columns", "fail")


class _Contract(NamedTuple):
    node: Node
    raw: RawNode
    engine: Engine
    # An error here is reported only if the file has no contract yet.
    columns: Columns | CannotAddError


def draft_contracts(
    files: Properties, models: Sequence[Model], manifest: Manifest, evidence: ColumnEvidence
) -> Iterator[Outcome]:
    contracts = []
    for model in models:
        raw = manifest.nodes[model.node.id]
        try:
            _check_kind(model.node)
        except CannotAddError as error:
            yield NotDrafted(KIND, model.node, None, error.cause, error.fix)
            continue
        try:
            _check_config(model.node, raw)
            contracts.append(_Contract(model.node, raw, model.engine, evidence.columns(model)))
        except CannotAddError as error:
            contracts.append(_Contract(model.node, raw, model.engine, error))
    for contract, refusal in files.add(contracts, _add, _in_the_order_of_the_table):
        if refusal:
            yield NotDrafted(KIND, contract.node, None, refusal.cause, refusal.fix)
        elif isinstance(columns := contract.columns, Columns):
            summary = f"{count(len(columns.typed), 'column')}, typed by {columns.evidence}"
            yield Draft(KIND, contract.node, None, summary, yaml_path(contract.node))


def _check_kind(node: Node) -> None:
    if node.installed:
        raise CannotAddError("it is in an installed package", "publish a model of your own on top of it")
    if node.python:
        raise CannotAddError("dbt cannot enforce a contract on a Python model", "publish a SQL model on top of it")
    if node.materialized not in _MATERIALIZATIONS:
        cause = f"the materialization {node.materialized} may not take a contract"
        raise CannotAddError(cause, f"{BY_HAND} if your adapter's does")
    if node.version:
        raise CannotAddError("its versions may share their columns", f"{BY_HAND}, version by version")


def _check_config(node: Node, raw: RawNode) -> None:
    stated = raw.unrendered_config or {}
    if "contract" in stated or re.search(r"\bcontract\s*=", node.raw_code):
        raise CannotAddError("its config turns the contract off", "remove `contract` from its config")
    is_stated = "on_schema_change" in stated or "on_schema_change" in node.raw_code
    if node.incremental and is_stated and raw.setting("on_schema_change") not in _ON_SCHEMA_CHANGE:
        cause = f"dbt takes no contract with `on_schema_change: {raw.setting('on_schema_change')}`"
        raise CannotAddError(cause, "set it to append_new_columns or fail")


def _add(document: Document, contract: _Contract) -> bool:
    entry = entry_of(document, contract.node)
    config = editable(entry, "config", dict)
    if isinstance(existing := config.get("contract"), dict) and existing.get("enforced") is True:
        return False
    if isinstance(contract.columns, CannotAddError):
        raise contract.columns
    config["contract"] = {"enforced": True}
    if contract.node.incremental and contract.raw.setting("on_schema_change") not in _ON_SCHEMA_CHANGE:
        config["on_schema_change"] = _ON_SCHEMA_CHANGE[0]
    listed = editable(entry, "columns", list)
    _check_listed(listed, contract.columns)
    if contract.node.materialized != "view" and any(each.get("constraints") for each in (entry, *listed)):
        cause = "a contract would put its constraints in force, and its rows may break them"
        raise CannotAddError(cause, f"{BY_HAND}, and try it with `dbt build`")
    for name, kind in contract.columns.typed:
        _add_column(listed, name, kind, contract.engine)
    return True


def _check_listed(listed: list[Any], columns: Columns) -> None:
    names = [folded(column.get("name")) if isinstance(column, dict) else "" for column in listed]
    if "" in names or len(set(names)) < len(names):
        raise CannotAddError("its YAML does not list each column once, by name", "correct that")
    if extra := sorted(set(names) - {name.lower() for name, _ in columns.typed}):
        cause = f"its YAML lists {some(extra)}, which it does not produce"
        raise CannotAddError(cause, "rename or remove that entry, since a contract lists exactly the columns")


def _add_column(listed: list[Any], name: str, kind: str, engine: Engine) -> None:
    # dbt renders a name as Jinja, and escapes nothing when it quotes one.
    if re.search(r"""["`\\.{]|^$""", name) or "{" in kind:
        raise CannotAddError(f"dbt cannot name the column `{name}` in a contract", "give it a plain alias")
    is_word = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and name.lower() not in reserved_words()
    is_plain = is_word and engine.dialect.spell(name) == name
    column = entry_named(listed, as_written(name, engine.dialect) if is_plain else name, folded)
    written = str(column["name"])
    if not is_plain and unquote(written) == written:
        column.setdefault("quote", True)
    is_quoted = unquote(written) != written or column.get("quote") is True
    # dbt compares the names letter for letter.
    if engine.dialect.spell(unquote(written), is_quoted) != name or not (is_quoted or is_plain):
        raise CannotAddError(f"its YAML has `{written}` for `{name}`", "spell and quote it as in the table")
    _add_type(column, name, kind, engine)


def _add_type(column: Document, name: str, kind: str, engine: Engine) -> None:
    declared = column.get("data_type")
    plain = partial(re.sub, r"\s", "")
    # Snowflake's catalog says NUMBER for every number, and a table made with that would round to whole numbers.
    if kind == "number":
        if not re.fullmatch(r"(number|numeric|decimal)\(\d+,\d+\)|(big)?int|integer", plain(str(declared).lower())):
            fix = "give each number a data_type such as number(18,2), and run this again"
            raise CannotAddError("the catalog does not give the precision of its numbers", fix)
    elif declared is None:
        column["data_type"] = kind
    elif plain(str(declared).lower()) != plain(kind.lower()):
        # Where types have lengths, two names for one type may still differ in their length.
        is_synonym = type_of(str(declared), engine.dialect) == type_of(kind, engine.dialect)
        if engine.types_have_lengths or not is_synonym:
            raise CannotAddError(f"its YAML says that {name} is {declared}, but it is {kind}", "correct the data_type")


def _in_the_order_of_the_table(text: str, contracts: Sequence[_Contract]) -> str | None:
    """dbt builds a table in the order of its contract, and a reader's `union all` goes by position."""
    models = load(text)["models"]
    orders: dict[tuple[str | int, ...], list[int]] = {}
    for node, _, _, columns in contracts:
        index = position(models, "name", node.name, str)
        if index is not None and isinstance(columns, Columns) and node.materialized != "view":
            places = {folded(column["name"]): place for place, column in enumerate(models[index]["columns"])}
            if (order := [places[name.lower()] for name, _ in columns.typed]) != sorted(order):
                orders["models", index, "columns"] = order
    return with_order(text, orders) if orders else text
