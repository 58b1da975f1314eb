"""Finds a manifest's project, and compares the two by the best evidence that there is."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dbt_weir.project.artifacts import Manifest, package_of, read_manifest
from dbt_weir.project.dbt_project import PROJECT_FILE
from dbt_weir.project.evidence import Evidence, read_evidence
from dbt_weir.project.load import Loaded, find_root, is_in_target_folder
from dbt_weir.project.model import TOO_LARGE, FileCheck
from dbt_weir.project.staleness.checksums import Checksums, changed_since, combined_checksum, from_partial_parse
from dbt_weir.project.staleness.files import Package, Role, built_in_packages, is_jinja


def check_files(loaded: Loaded, path: Path) -> FileCheck:
    """Compare a manifest with the project that it lies in, or else with the current folder's, if the names match."""
    for folder in (loaded.project.root, Path.cwd()):
        if folder and (folder / PROJECT_FILE).is_file():
            project = Package(folder)
            if project.name == loaded.project.name or is_in_target_folder(path, folder):
                return _compare(project, path, loaded.manifest, loaded.evidence)
    return FileCheck(path)


def check_base(base: Path, head: FileCheck) -> FileCheck | None:
    """Compare a base manifest with its files, if it lies in the target folder of a checkout of its own."""
    path = base / "manifest.json" if base.is_dir() else base
    root = find_root(path)
    if root is None or (head.root and root == head.root.resolve()) or not is_in_target_folder(path, root):
        return None
    return _compare(Package(root), path, read_manifest(path), read_evidence(path.parent))


def _compare(project: Package, path: Path, manifest: Manifest, evidence: Evidence | None) -> FileCheck:
    invocation, name = manifest.metadata.invocation_id or "", manifest.metadata.project_name
    if name and name != project.name and not is_jinja(project.name):
        return FileCheck(path, project.folder, (PROJECT_FILE,))
    packages = {name if each is project and name else key: each for key, each in project.with_installed().items()}
    saved = evidence.checksums.get(invocation) if evidence else None
    checksums = saved or from_partial_parse(path.parent, manifest)
    changed, unseen = (
        _by_checksums(project, packages, checksums)
        if checksums
        else _by_the_manifest(project, packages, manifest, path.parent)
    )
    if not saved and (project.folder / "vars.yml").exists():
        unseen.append("vars.yml")
    if unseen and evidence and invocation in evidence.files:
        with suppress(OSError):
            if evidence.files[invocation] != combined_checksum(project) and not changed:
                changed.append("a file that was edited, added or deleted")
            unseen = [each for each in unseen if each.startswith(_installed_in(project))]
    for package in sorted(_parsed_packages(manifest) - packages.keys()):
        # A checkout in which `dbt deps` has not run has lost no package.
        awaits_deps = len(packages) == 1 and project.lists_packages()
        (unseen if awaits_deps else changed).append(f"the installed package {package}")
    unseen += (f"new files in {folder}" for _, folder in project.search_paths() if is_jinja(folder))
    return FileCheck(path, project.folder, tuple(sorted(set(changed))), tuple(unseen))


def _installed_in(project: Package) -> str:
    return _shown(project, project.install_folder)


def _shown(project: Package, path: Path) -> str:
    return Path(os.path.relpath(path, project.folder)).as_posix()


def _by_checksums(project: Package, packages: dict[str, Package], checksums: Checksums) -> tuple[list[str], list[str]]:
    changed: list[str] = []
    unseen: list[str] = []
    for name, package in packages.items():
        known = checksums.get(name)
        changed += (
            _shown(project, package.folder / path) for path in (changed_since(package, known) if known else ".")
        )
        unseen += (_large_seed(project, package, path) for path, wanted in (known or {}).items() if not wanted)
    return changed, unseen


def _large_seed(project: Package, package: Package, path: str) -> str:
    return f"{_shown(project, package.folder / path)}{TOO_LARGE}"


def _by_the_manifest(
    project: Package, packages: dict[str, Package], manifest: Manifest, folder: Path
) -> tuple[list[str], list[str]]:
    from dbt_weir.project.staleness.copies import Copies
    from dbt_weir.project.staleness.declarations import changed_yaml

    copies = Copies(manifest)
    changed: list[str] = []
    unseen = ["vars, hooks, test arguments and other settings in YAML files"]
    # A manifest that another tool made does not say when it was generated, and only its code can be relied on.
    by_dbt = bool(manifest.metadata.generated_at)
    for name, package in packages.items():
        files = {path: role for path, role in package.files().items() if by_dbt or role is Role.CODE}
        files |= dict.fromkeys(copies.functions[name], Role.CODE)
        gone = _gone(package, copies.paths(name) - files.keys(), by_dbt)
        changed += (_shown(project, package.folder / path) for path in (*copies.changed(package, name, files), *gone))
        seeds = (path for path, role in files.items() if role is Role.SEED)
        unseen += (_large_seed(project, package, path) for path in seeds if not copies.is_hashed(name, path))
        if by_dbt and package is project:
            changed += changed_yaml(project, [p for p in files if files[p] is Role.YAML], manifest, copies, folder)
    if len(packages) > 1:
        unseen.append(f"{_installed_in(project)}/ YAML files")
    return changed, unseen if by_dbt else ["everything but the code of models and tests"]


def _gone(package: Package, unlisted: set[str], by_dbt: bool) -> Iterator[str]:
    """Yield those of the manifest's files that were deleted or are newly ignored."""
    for path in unlisted:
        is_wanted = by_dbt or (path.startswith("models/") and path.endswith(".sql"))
        if is_wanted and ((path != PROJECT_FILE and package.is_ignored(path)) or not (package.folder / path).exists()):
            yield path


def _parsed_packages(manifest: Manifest) -> set[str]:
    """Return the packages that dbt parsed, without its own, its adapters', and those that a plugin brings in."""
    packages = {raw.package_name for raw in manifest.nodes.values() if raw.raw_code and raw.checksum}
    if manifest.metadata.generated_at:
        packages.update(package_of(key) for key in manifest.macros or ())
    return packages - built_in_packages(manifest.macros or ()) - {f"dbt_{manifest.metadata.adapter_type}"}
