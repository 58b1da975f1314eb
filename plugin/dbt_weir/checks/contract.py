"""Contracts: what a model or a source promises of its columns, and the order of the layers."""

from collections.abc import Iterator, Mapping

from dbt_weir.analysis.facts import Model
from dbt_weir.analysis.readings import top_level, type_of
from dbt_weir.checks.rule import FAIL, WARN, Problem, rule
from dbt_weir.project.model import Column, ExtraColumns, Kind, Node
from dbt_weir.sql import types
from dbt_weir.sql.dialect import Dialect
from dbt_weir.sql.shapes import Shape

_ASK_THE_WAREHOUSE = "run `dbt run-operation weir_check`, which asks the warehouse"


def _needs_contract(model: Model) -> bool:
    node = model.node
    return (
        node.kind is Kind.MODEL and node.materialized != "ephemeral" and bool(node.published or node.contract_enforced)
    )


@rule("contract/missing", default=WARN, applies=_needs_contract)
def published_model_has_a_contract(model: Model) -> Iterator[Problem]:
    """A published model needs an enforced contract that gives every column a type.

    Without one, a renamed or retyped column reaches its readers with no warning. This fails for a model that is
    `access: public` or whose enforced contract is incomplete, and is a warning for other published models.
    """
    node = model.node
    if node.python and not node.contract_enforced:
        cure = "dbt cannot enforce a contract on a Python model; publish a SQL model on top of it"
        yield Problem(f"{node.published} but has no enforced contract", cure, in_yaml=True)
    elif not node.contract_enforced:
        cure = "set `contract: {enforced: true}`, and list every column with its data_type"
        severity = FAIL if node.public else None
        yield Problem(f"{node.published} but has no enforced contract", cure, severity=severity, in_yaml=True)
    elif not node.columns:
        yield Problem(
            "enforces a contract with no columns", "list every column with its data_type", severity=FAIL, in_yaml=True
        )
    else:
        for column in _top_level(model).values():
            if not column.data_type and not _has_fields(node, column):
                yield Problem(
                    "has no type in the contract", "give it a data_type", column.name, severity=FAIL, in_yaml=True
                )


@rule(
    "contract/mismatch", default=FAIL, applies=lambda model: model.node.contract_enforced and bool(model.node.columns)
)
def sql_matches_the_contract(model: Model) -> Iterator[Problem]:
    """The columns and types that a model's SQL produces must be those of its contract.

    Order, letter case and other names for the same type do not matter. Where the SQL alone does not decide a type, and
    no dbt command has saved the warehouse's answer, the finding is unverified but does not block: dbt itself compares
    the types before it writes the table.
    """
    node, dialect = model.node, model.warehouse.dialect
    contract = _top_level(model)
    if node.described is not None:
        described = {name.lower(): (name, kind) for name, kind in node.described}
        yield from _compare_names(contract, described, complete=True)
        for key, (name, kind) in described.items():
            if key in contract and _differ(contract[key].data_type, kind, dialect):
                yield _retyped(name, kind, contract[key])
    elif model.reading.blind:
        message = f"has a contract that could not be checked: {model.reading.reason}"
        yield Problem(message, _ASK_THE_WAREHOUSE, unverified=True, severity=WARN if node.python else None)
    else:
        for query in model.reading.branches:
            yield from _compare_with_sql(contract, query.shape, model)


def _compare_with_sql(contract: Mapping[str, Column], shape: Shape, model: Model) -> Iterator[Problem]:
    dialect = model.warehouse.dialect
    produced = {name.lower(): (name, value.type) for name, value in zip(shape.names, shape.values, strict=True)}
    yield from _compare_names(contract, produced, complete=shape.unlisted is None)
    if shape.unlisted:
        message = f"has a contract whose columns could not be checked: {shape.unlisted.reason}"
        yield Problem(message, f"name the columns in place of `*`, or {_ASK_THE_WAREHOUSE}", unverified=True)
        return
    undecided = []
    for key, (name, kind) in produced.items():
        if key not in contract or not contract[key].data_type:
            continue
        promised = type_of(contract[key].data_type, dialect)
        if not (promised and kind and types.is_decided(kind) and model.warehouse.known):
            undecided.append(name)
        elif not types.same(promised, kind, dialect.types):
            yield _retyped(name, types.spelled(kind, dialect.types), contract[key])
    if undecided:
        shown = ", ".join(undecided[:3]) + (f" and {len(undecided) - 3} more" if len(undecided) > 3 else "")
        yield Problem(
            f"has types that its SQL alone does not decide: {shown}",
            f"cast them, or {_ASK_THE_WAREHOUSE}; dbt checks them when it builds the model",
            unverified=True,
            severity=WARN,
            subject="types",
            near=tuple(undecided[:1]),
        )


def _compare_names(
    contract: Mapping[str, Column], produced: Mapping[str, tuple[str, object]], complete: bool
) -> Iterator[Problem]:
    for key, (name, _) in produced.items():
        if key not in contract:
            yield Problem(
                "is produced but is not in the contract", "add it to the contract, or drop it", name, near=(name, "*")
            )
    for key, column in contract.items():
        if complete and key not in produced:
            cure = "select it, or take it out of the contract in a new version of the model"
            yield Problem("is in the contract but is not produced", cure, column.name, in_yaml=True)


def _retyped(name: str, kind: str, column: Column) -> Problem:
    cure = f"cast it to {column.data_type}, or change the contract in a new version of the model"
    return Problem(f"is {kind.lower()}, but the contract says {column.data_type}", cure, name)


@rule("contract/source-drift", default=FAIL, applies=lambda model: model.node.pin_schema and not model.node.has_query)
def pinned_source_keeps_its_schema(model: Model) -> Iterator[Problem]:
    """A source with `pin_schema: true` must have the columns and types that its YAML lists.

    A missing or retyped column fails. One that is not listed follows the source's `extra_columns`: allow, warn (the
    default) or fail. The real schema is the one that a dbt command last saw, or else the catalog's.
    """
    node = model.node
    if node.observed is None:
        cure = "load the table, then run `dbt run-operation weir_check` or `dbt docs generate`"
        yield Problem("pins a schema, but its real one has not been seen", cure, unverified=True, in_yaml=True)
        return
    pinned = _top_level(model)
    real = {name.lower(): (name, kind) for name, kind in top_level(node.observed.columns)}
    cure = "have the loader restore it, or change the pin and the models that read it"
    for key, column in pinned.items():
        if key not in real:
            yield Problem("is pinned but is missing from the table", cure, column.name, in_yaml=True)
        elif _differ(column.data_type, real[key][1], model.warehouse.dialect):
            message = f"is {real[key][1].lower()}, but is pinned as {column.data_type}"
            yield Problem(message, cure, column.name, in_yaml=True)
    if node.extra_columns is not ExtraColumns.ALLOW:
        severity = FAIL if node.extra_columns is ExtraColumns.FAIL else WARN
        for name in (name for key, (name, _) in real.items() if key not in pinned):
            cure = "list it, tagged if it is personal, or set `extra_columns: allow`"
            yield Problem("is in the table but is not pinned", cure, name, severity=severity, in_yaml=True)


@rule("contract/layer-order", default=WARN, applies=lambda model: model.node.has_query and model.node.layer is not None)
def layers_are_referenced_in_order(model: Model) -> Iterator[Problem]:
    """A model must not read from a later layer.

    The layers are folders: staging, intermediate and marts, unless weir.yml lists its own. Once it lists them, this
    fails rather than warns, and only the first layer may read a source.
    """
    node, layers = model.node, model.policy.layers
    own = node.layer or 0
    severity = FAIL if model.policy.layers_declared else None
    for parent in (parent.node for parent in model.parents):
        if parent.layer is not None and parent.layer > own and parent.package == node.package and parent.has_query:
            message = f"is in {layers[own]} but reads {parent.name}, which is in {layers[parent.layer]}"
            cure = "move one of the two, or read from an earlier layer"
        elif parent.kind is Kind.SOURCE and own > 0 and model.policy.layers_declared:
            message = f"is in {layers[own]} but reads the source {parent.name}"
            cure = f"read it through a model in {layers[0]}"
        else:
            continue
        yield Problem(message, cure, severity=severity, subject=parent.id, near=(parent.fqn[-1], parent.name))


def _top_level(model: Model) -> dict[str, Column]:
    """BigQuery's contracts list a struct by its fields, with or without the struct itself."""
    node, produced = model.node, model.reading.index
    columns = {column.name.lower(): column for column in node.columns if "." not in column.name}
    for column in (column for column in node.columns if "." in column.name):
        root = column.name.partition(".")[0]
        if column.name.lower() in produced:
            columns[column.name.lower()] = column
        else:
            columns.setdefault(root.lower(), Column(root))
    return columns


def _has_fields(node: Node, column: Column) -> bool:
    return any(other.name.lower().startswith(f"{column.name.lower()}.") for other in node.columns)


def _differ(declared: str | None, real: str, dialect: Dialect) -> bool:
    """A type that we cannot name, such as a user's enum, is never called different."""
    promised, found = type_of(declared, dialect), type_of(real, dialect)
    decided = types.is_decided(promised) and types.is_decided(found)
    return bool(promised and found and decided and not types.same(promised, found, dialect.types))
