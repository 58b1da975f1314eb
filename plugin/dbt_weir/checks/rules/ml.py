"""ML data: no feature gives away the label, and a deployed model's features are still as it was trained on them."""

from collections.abc import Iterator

from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.analysis.lineage import Gap
from dbt_weir.analysis.node_columns import type_of
from dbt_weir.checks.common import LIST_COLUMNS
from dbt_weir.checks.rule import FAIL, WARN, Problem, rule
from dbt_weir.project.model import Deployment, Exposure, TrainedVersion
from dbt_weir.project.values import closest
from dbt_weir.sql import types

_NO_ROLLBACK = "none"
_RECORDED = ("training_data_version", "feature_set_version", "features", "approved_by", "approved_on")


def _in_use(deployment: Deployment) -> list[TrainedVersion]:
    names = dict.fromkeys((deployment.version, deployment.rollback_version))
    return [deployment.versions[name] for name in names if name and name in deployment.versions]


def _homes(facts: Facts) -> dict[str, list[Exposure]]:
    """Findings are about nodes, so each ML exposure is judged at one: its training set, if it has one."""
    nodes = facts.project.nodes
    homes: dict[str, list[Exposure]] = {}
    for exposure in facts.project.exposures:
        if exposure.deployment or (exposure.is_ml and any(nodes[key].ml.label for key in exposure.parents)):
            trained_on = [version.node for version in _in_use(exposure.deployment or Deployment())]
            candidates = (*trained_on, *exposure.parents, *nodes)
            home = next((key for key in candidates if key and nodes[key].governed), "")
            homes.setdefault(home, []).append(exposure)
    return homes


def _versions(facts: Facts) -> dict[str, list[tuple[Exposure, TrainedVersion]]]:
    """The versions in use, by their training set, or by their exposure's home if that set is a package's."""
    found: dict[str, list[tuple[Exposure, TrainedVersion]]] = {}
    for home, exposures in facts.once(_homes).items():
        for exposure in exposures:
            for version in _in_use(exposure.deployment or Deployment()):
                if version.node:
                    key = version.node if facts.project.nodes[version.node].governed else home
                    found.setdefault(key, []).append((exposure, version))
    return found


def _is_home(model: Model) -> bool:
    return model.node.id in model.facts.once(_homes)


def _is_trained_on(model: Model) -> bool:
    return model.node.id in model.facts.once(_versions)


def _is_declared(model: Model) -> bool:
    return bool(model.node.ml.label or model.node.ml.features)


def _is_training_set(model: Model) -> bool:
    return _is_declared(model) or _is_trained_on(model)


def _trained_here(model: Model) -> list[TrainedVersion]:
    key = model.node.id
    return [version for _, version in model.facts.once(_versions).get(key, ()) if version.node == key]


def _features(model: Model) -> list[str]:
    names = (*model.node.ml.features, *(name for version in _trained_here(model) for name, _ in version.features))
    spellings: dict[str, str] = {}
    return list(dict.fromkeys(spellings.setdefault(name.lower(), name) for name in names))


@rule("ml/leakage", default=FAIL, applies=_is_training_set)
def features_do_not_leak(model: Model) -> Iterator[Problem]:
    """No feature may derive from the label, or from a column that is `known_after_outcome`.

    A model trained on such a feature scores well until it is deployed. A feature leaks by value, or by rows if it is
    filtered or joined on such a column. A filter that only chooses the examples is no leak. Where a feature's lineage
    has a gap, it is unverified.
    """
    # It brings in the SQL parser, which a cached audit does without.
    from dbt_weir.analysis.leakage import TrainingSet

    node, features = model.node, _features(model)
    if not (features and node.ml.label) and (_trained_here(model) or _is_declared(model)):
        key = "ml_features" if node.ml.label else "ml_label"
        message = f"could not be checked for leakage of the label: it has no `{key}`"
        yield Problem(message, f"name the columns in `meta.{key}`", unverified=True, severity=WARN, in_yaml=True)
    training_set = TrainingSet(model.facts, node)
    for name in features:
        if not model.reading.has(name) and not model.reading.shape.unlisted:
            continue
        found = training_set.verdict(name)
        if isinstance(found, Gap):
            where = model.facts.model(found.cause).node.name
            fix = f"make all of {where} traceable; often `weir init`, `dbt compile` and `dbt docs generate` do that"
            message = f"could not be checked for leakage: in {where}, {found.reason}"
            yield Problem(message, fix, name, unverified=True, cause=found.cause)
        elif found:
            how = "is taken from rows that are chosen by" if found.by_rows else "derives from"
            what = f"{found.source}, which is known only after the outcome"
            what = f"the label {found.source}, or what decides it" if found.is_label else what
            fix = "compute it only from what is known when the prediction is made, or drop it from the features"
            is_marked = found.source.lower() == f"{node.name}.{name}".lower()
            message = "is a feature, but is known only after the outcome" if is_marked else f"{how} {what}"
            yield Problem(message, fix, name, via=found.via if len(found.via) > 1 else ())


@rule("ml/possible-leakage", default=WARN, applies=_is_training_set)
def features_are_apart_from_the_outcome(model: Model) -> Iterator[Problem]:
    """A feature should not share a column with the label, nor the examples be chosen by the outcome.

    Lineage cannot tell whether either is a leak. A count of failed payments is sound if they failed before the
    prediction, and gives away a label of failure if not. So a feature with no limit in time is reported, and so is a
    filter of the examples on a column that is `known_after_outcome`. Waive the finding once you have looked.
    """
    from dbt_weir.analysis.leakage import TrainingSet

    training_set = TrainingSet(model.facts, model.node)
    cleared = [name for name in _features(model) if model.reading.has(name) and training_set.verdict(name) is None]
    for name in cleared:
        if shared := training_set.shared_with_label(name):
            fix = "limit it to what came before the prediction or, if that is known by then, waive this"
            yield Problem(f"is computed from {shared}, as the label is, with no limit in time", fix, name)
        elif outcome := training_set.grouped_by_outcome(name):
            fix = "give its table's key a `unique` test or, if one id has only one outcome, waive this"
            yield Problem(f"is taken from rows that are grouped by an id and by {outcome}", fix, name)
    for marked in training_set.choosing_by_outcome() if cleared else ():
        fix = "choose them by what is known at the prediction or, if the filter only asks who was at risk, waive this"
        yield Problem(
            f"has examples that are chosen by {marked}, which is known only after the outcome", fix, subject=marked
        )


@rule("ml/unknown-column", default=FAIL, applies=_is_declared)
def declared_columns_exist(model: Model) -> Iterator[Problem]:
    """A training set's `ml_label` and `ml_features` must be columns of it.

    A misspelt name would leave the real column unchecked. One of the two keys alone, on a model that no ML model is
    trained on, may be another tool's, and only warns.
    """
    severity = None if (model.node.ml.label and model.node.ml.features) or _trained_here(model) else WARN
    for key, names in (("ml_label", model.node.ml.label), ("ml_features", model.node.ml.features)):
        for name in (name for name in names if not model.reading.has(name)):
            if rest := model.reading.shape.unlisted:
                message = f"is in `{key}`, but could not be looked for: {rest.reason}"
                yield Problem(
                    message, LIST_COLUMNS, name, unverified=True, severity=severity, near=(key,), in_yaml=True
                )
            else:
                meant = closest(name.lower(), model.reading.index, 0.8)
                fix = f"did you mean `{meant}`?" if meant else f"select it, or take it out of `{key}`"
                yield Problem(
                    f"is in `{key}`, but does not exist", fix, name, severity=severity, near=(key,), in_yaml=True
                )


@rule("ml/incomplete-exposure", default=WARN, applies=_is_home)
def exposure_records_its_model(model: Model) -> Iterator[Problem]:
    """An ML model's exposure must say what is deployed, what it was trained on, who approved it and what replaces it.

    Nobody can reproduce or roll back a model otherwise. What is missing is a warning. What contradicts the rest fails,
    such as a rollback version that is not listed, and what cannot be read is unverified and bars approval.
    """
    for exposure in model.facts.once(_homes)[model.node.id]:
        deployment, lead = exposure.deployment or Deployment(), f"feeds the ML model {exposure.name}, which"
        for mistake in deployment.mistakes:
            fix = "correct the exposure's `meta`; `weir explain ml/incomplete-exposure` has an example"
            yield Problem(f"{lead} {mistake}", fix, unverified=True, severity=FAIL, subject=f"{exposure.id} {mistake}")
        if deployment.mistakes:
            continue
        if missing := _missing(exposure, deployment):
            fix = "add that to the exposure; a first version has `ml_rollback_version: none`"
            yield Problem(f"{lead} does not declare {'; '.join(missing)}", fix, subject=exposure.id)
        for trouble, fix in _contradictions(deployment):
            yield Problem(f"{lead} {trouble}", fix, severity=FAIL, subject=f"{exposure.id} {trouble}")


def _missing(exposure: Exposure, deployment: Deployment) -> list[str]:
    own = {
        "an owner": exposure.owner,
        "ml_version": deployment.version,
        "ml_rollback_version": deployment.rollback_version,
        "ml_versions": deployment.versions,
    }
    missing = [", ".join(key for key, value in own.items() if not value)]
    for version in _in_use(deployment):
        keys = [key for key in _RECORDED if not getattr(version, key)]
        keys += [] if version.node or version.training_set else ["training_set"]
        missing += [f"{', '.join(keys)} for version {version.version}"] if keys else []
    return list(filter(None, missing))


def _contradictions(deployment: Deployment) -> Iterator[tuple[str, str]]:
    live, rollback = deployment.version, deployment.rollback_version
    for key, name in (("ml_version", live), ("ml_rollback_version", rollback)):
        is_named = name and not (name is rollback and name.lower() == _NO_ROLLBACK)
        if is_named and deployment.versions and name not in deployment.versions:
            yield f"has `{key}: {name}`, but no such entry in `ml_versions`", "list that version, with its features"
    if live and live == rollback:
        yield "rolls back to the version that is deployed", "name the version before it, or `none`"
    used = _in_use(deployment)
    for version in (version for version in used if version.training_set and not version.node):
        fix = "keep it in the exposure's depends_on, and name one version of a versioned model, as in `examples.v1`"
        yield f"trained version {version.version} on {version.training_set}, which is not one of its parents", fix
    feature_sets = {version.feature_set_version for version in used}
    columns = {frozenset(name.lower() for name, _ in version.features) for version in used if version.features}
    if len(columns) > 1 and len(feature_sets) == 1 and None not in feature_sets:
        yield "gives one `feature_set_version` to different features", "give the newer features a version of their own"


@rule("ml/feature-changed", default=FAIL, applies=_is_trained_on)
def features_are_as_trained(model: Model) -> Iterator[Problem]:
    """The features of the deployed version and of the rollback version must still exist, with the same types.

    A feature that only the rollback version uses looks unused, and its loss shows on the night that it is needed. The
    exposure's `ml_versions` record each version's features and their types.
    """
    for exposure, version in model.facts.once(_versions)[model.node.id]:
        assert exposure.deployment
        assert version.node
        role = "deployed" if version.version == exposure.deployment.version else "rollback"
        lead = f"is a feature of {exposure.name}'s {role} version {version.version}"
        for name, pinned in version.features:
            if change := _change(model.facts.model(version.node), name, pinned):
                trouble, fix, unverified = change
                subject = f"{exposure.id} {version.version}"
                yield Problem(f"{lead}, but {trouble}", fix, name, unverified=unverified, subject=subject)


def _change(model: Model, name: str, pinned: str) -> tuple[str, str, bool] | None:
    """What is wrong with a feature, the fix, and whether it is only unverified."""
    dialect, index = model.warehouse.dialect, model.reading.index.get(name.lower())
    if not model.reading.has(name):
        if rest := model.reading.shape.unlisted:
            return f"could not be looked for: {rest.reason}", LIST_COLUMNS, True
        return "does not exist", "restore it, or keep a version of the training set that has it", False
    if model.reading.blind and not (model.node.python or model.node.contract_enforced):
        return f"could not be checked: {model.reading.reason}", LIST_COLUMNS, True
    promised, found = type_of(pinned, dialect), None if index is None else model.table.types[index]
    if not (promised and types.is_decided(promised)):
        return f"its type `{pinned}` is not one that weir knows", "spell it as a contract's data_type", True
    if not (found and types.is_decided(found)):
        return "its type is not known", "cast it, or enforce a contract on the training set", True
    if types.same(promised, found, dialect.types):
        return None
    fix = f"cast it to {pinned}, or keep a version of the training set that does"
    return f"is now {types.spelled(found, dialect.types).lower()}, not {pinned}", fix, False
