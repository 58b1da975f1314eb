"""Contracts: what a model or a source promises of its columns, and the order of the layers."""

from collections.abc import Iterator, Mapping, Sequence

from dbt_weir.analysis.declared_columns import Actual, compare, declared_columns, inferred_columns, reported_columns
from dbt_weir.analysis.facts import Model
from dbt_weir.checks.rule import FAIL, WARN, Problem, rule
from dbt_weir.project.model import Column, ExtraColumns, Kind
from dbt_weir.sql.shapes import Rest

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
        fix = "dbt cannot enforce a contract on a Python model; publish a SQL model on top of it"
        yield Problem(f"{node.published} but has no enforced contract", fix, in_yaml=True)
    elif not node.contract_enforced:
        fix = "set `contract: {enforced: true}`, and list every column with its data_type"
        severity = FAIL if node.public else None
        yield Problem(f"{node.published} but has no enforced contract", fix, severity=severity, in_yaml=True)
    elif not node.columns:
        yield Problem(
            "enforces a contract with no columns", "list every column with its data_type", severity=FAIL, in_yaml=True
        )
    else:
        columns = declared_columns(model)
        for key, column in columns.items():
            if not column.data_type and not any(other.startswith(f"{key}.") for other in columns):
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
    contract = declared_columns(model)
    if node.described is not None:
        yield from _compare(contract, reported_columns(node.described, contract, dialect), model)
    elif model.reading.blind:
        message = f"has a contract that could not be checked: {model.reading.reason}"
        yield Problem(message, _ASK_THE_WAREHOUSE, unverified=True, severity=WARN if node.python else None)
    else:
        for query in model.reading.branches:
            produced = inferred_columns(query.shape, contract, dialect)
            yield from _compare(contract, produced, model, query.shape.unlisted)


def _compare(
    contract: Mapping[str, Column], produced: Mapping[str, Actual], model: Model, unlisted: Rest | None = None
) -> Iterator[Problem]:
    for name in (found.name for key, found in produced.items() if key not in contract):
        fix = "add it to the contract, or drop it"
        yield Problem("is produced but is not in the contract", fix, name, near=(name.rpartition(".")[2], "*"))
    if unlisted:
        message = f"has a contract whose columns could not be checked: {unlisted.reason}"
        yield Problem(message, f"name the columns in place of `*`, or {_ASK_THE_WAREHOUSE}", unverified=True)
        return
    comparison = compare(contract, produced, model.warehouse.dialect)
    for column in comparison.missing:
        fix = "select it, or take it out of the contract in a new version of the model"
        yield Problem("is in the contract but is not produced", fix, column.name, in_yaml=True)
    undecided = comparison.undecided
    if model.warehouse.known or model.node.described is not None:
        for column, found in comparison.retyped:
            fix = f"cast it to {column.data_type}, or change the contract in a new version of the model"
            yield Problem(f"is {found.spelling}, but the contract says {column.data_type}", fix, found.name)
    else:
        undecided = [found.name for key, found in produced.items() if key in contract and contract[key].data_type]
    if undecided:
        yield Problem(
            f"has types that its SQL alone does not decide: {_some(undecided)}",
            f"cast them, or {_ASK_THE_WAREHOUSE}; dbt checks them when it builds the model",
            unverified=True,
            severity=WARN,
            subject="types",
            near=tuple(undecided[:1]),
        )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


@rule("contract/source-drift", default=FAIL, applies=lambda model: model.node.pin_schema and not model.node.has_query)
def pinned_source_keeps_its_schema(model: Model) -> Iterator[Problem]:
    """A source with `pin_schema: true` must have the columns and types that its YAML lists.

    A missing or retyped column fails. One that is not listed follows the source's `extra_columns`: allow, warn (the
    default) or fail. The real schema is the one that a dbt command last saw, or else the catalog's.
    """
    node = model.node
    if node.observed is None:
        fix = "load the table, then run `dbt run-operation weir_check` or `dbt docs generate`"
        yield Problem("pins a schema, but its real one has not been seen", fix, unverified=True, in_yaml=True)
        return
    pinned, dialect = declared_columns(model), model.warehouse.dialect
    real = reported_columns(node.observed.columns, pinned, dialect)
    comparison = compare(pinned, real, dialect)
    fix = "have the loader restore it, or change the pin and the models that read it"
    for column in comparison.missing:
        yield Problem("is pinned but is missing from the table", fix, column.name, in_yaml=True)
    for column, found in comparison.retyped:
        yield Problem(f"is {found.spelling}, but is pinned as {column.data_type}", fix, column.name, in_yaml=True)
    if comparison.undecided:
        message = f"pins types that could not be compared with the table's: {_some(comparison.undecided)}"
        fix = "spell each data_type as the warehouse does, or leave it out to pin only the name"
        yield Problem(message, fix, unverified=True, severity=WARN, subject="types", in_yaml=True)
    if node.extra_columns is not ExtraColumns.ALLOW:
        severity = FAIL if node.extra_columns is ExtraColumns.FAIL else WARN
        # A field that is documented does not pin the fields beside it.
        for found in (found for key, found in real.items() if key not in pinned and not found.is_field):
            fix = "list it, tagged if it is personal, or set `extra_columns: allow`"
            yield Problem("is in the table but is not pinned", fix, found.name, severity=severity, in_yaml=True)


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
            fix = "move one of the two, or read from an earlier layer"
        elif parent.kind is Kind.SOURCE and own > 0 and model.policy.layers_declared:
            message = f"is in {layers[own]} but reads the source {parent.name}"
            fix = f"read it through a model in {layers[0]}"
        else:
            continue
        yield Problem(message, fix, severity=severity, subject=parent.id, near=(parent.fqn[-1], parent.name))
