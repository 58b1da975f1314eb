"""The state that a change is compared with, read under the policy of its own time."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from dbt_weir.errors import InputError
from dbt_weir.project.artifacts import Manifest, read_manifest
from dbt_weir.project.baseline import BASELINE_NAME, Baseline, find_baseline
from dbt_weir.project.costs import check_owners
from dbt_weir.project.evidence import Evidence, read_evidence
from dbt_weir.project.exposures import check_allowed
from dbt_weir.project.load import Loaded, check_same_project, find_policy, find_root, from_files, saved_policy
from dbt_weir.project.model import Project
from dbt_weir.project.policy import Policy, Total
from dbt_weir.project.policy_file import PolicyFile, Selection, read_policy
from dbt_weir.project.revision import Revision
from dbt_weir.project.selectors import Selector


def load_base(base: Path, head: Revision) -> Revision:
    """`base` is a manifest or its folder. It is read under the weir.yml of its own time, where that came with it."""
    path = base / "manifest.json" if base.is_dir() else base
    manifest, evidence = read_manifest(path), read_evidence(path.parent)
    policy_file = _policy_of_base(path, evidence, head.project)
    is_known = policy_file is not None or head.policy_file.text is None
    try:
        chosen = policy_file or head.policy_file
        project = from_files(manifest, path, None, chosen, None, evidence)
    except InputError:
        if is_known:
            raise
        chosen = _applicable(head.policy_file, manifest, from_files(manifest, path, None, PolicyFile(), None, evidence))
        project = from_files(manifest, path, None, chosen, None, evidence)
    check_same_project(project, head.project, path, "give --base the artifacts of an earlier state of this project")
    return Revision(Loaded(project, manifest, chosen, evidence), is_known, _baseline_of_base(path, head.project))


def _baseline_of_base(path: Path, head: Project) -> Baseline | None:
    """Artifacts do not hold it. It is known if it was copied beside them, or if they lie in a checkout of their own."""
    if path.with_name(BASELINE_NAME).exists():
        return find_baseline([path.parent])
    root, ours = find_root(path), head.policy.baseline.path
    # A baseline that is kept outside the project's folder is missing from the base's too.
    is_inside = ours is not None and ours.parent.resolve() == head.root
    return find_baseline([root]) if root and root != head.root and is_inside else None


def _policy_of_base(path: Path, evidence: Evidence | None, head: Project) -> PolicyFile | None:
    root = find_root(path)
    # A base that was copied into the project's own folder has that folder's weir.yml above it.
    folders = [folder for folder in (path.resolve().parent, root) if folder and folder not in (head.root, Path.cwd())]
    if beside := find_policy(folders[:1] if evidence else folders):
        return read_policy(beside)
    if evidence:
        return saved_policy(evidence, path)
    return PolicyFile() if root in folders else None


def _applicable(policy_file: PolicyFile, manifest: Manifest, project: Project) -> PolicyFile:
    """The policy without what it says of nodes, owners and exposures that this state does not have yet."""
    selector, policy = Selector(project.nodes, project.exposures), policy_file.policy
    declared_owners = [declaration.table.values.get("owner") for declaration in policy_file.declarations]

    def narrowed(selection: Selection) -> Selection:
        terms = (term for expression in selection.selectors for term in expression.split())
        return replace(selection, selectors=tuple(term for term in terms if _accepts(selector.select, [term])))

    def has_owner(total: Total) -> bool:
        return _accepts(check_owners, Policy(totals=(total,)), project.nodes.values(), lambda: declared_owners)

    def has_exposure(name: str) -> bool:
        return _accepts(check_allowed, Policy(allowed_by_exposure={name: ()}), manifest)

    allowed = {name: classes for name, classes in policy.allowed_by_exposure.items() if has_exposure(name)}
    return replace(
        policy_file,
        policy=replace(policy, totals=tuple(filter(has_owner, policy.totals)), allowed_by_exposure=allowed),
        enforced=None,
        published=policy_file.published and narrowed(policy_file.published),
        gated=policy_file.gated and narrowed(policy_file.gated),
        ungated=policy_file.ungated and narrowed(policy_file.ungated),
        declarations=tuple(replace(each, selection=narrowed(each.selection)) for each in policy_file.declarations),
    )


def _accepts(check: Callable[..., object], *arguments: object) -> bool:
    try:
        check(*arguments)
    except InputError:
        return False
    return True
