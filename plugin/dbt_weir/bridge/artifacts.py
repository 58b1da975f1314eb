"""Reads the manifest that a running dbt holds in memory, and ties weir.json to it."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from dbt.context.providers import RuntimeVar
from dbt_common.context import get_invocation_context
from dbt_common.utils.encoding import ForgivingJSONEncoder
from msgspec.structs import replace

from dbt_weir.errors import InputError
from dbt_weir.files import read_text
from dbt_weir.project.artifacts import convert_manifest
from dbt_weir.project.definitions import ANY, Definitions, Uses, digest
from dbt_weir.project.evidence import EVIDENCE_FILE, Evidence, update_evidence, with_invocation
from dbt_weir.project.load import project_from
from dbt_weir.project.model import Kind
from dbt_weir.project.policy_companions import companions
from dbt_weir.project.policy_file import POLICY_NAME, PolicyFile
from dbt_weir.project.staleness.checksums import take_checksums
from dbt_weir.project.staleness.files import checksum
from dbt_weir.state.results.signatures import other_jinja, other_jinja_key, signatures

_SECTIONS = ("nodes", "sources", "exposures", "groups", "metrics", "semantic_models", "saved_queries", "unit_tests")
_JINJA = re.compile(r"\{[{%]")


def manifest_dict(manifest: Any) -> dict[str, Any]:
    """Return the parts of manifest.json that weir reads. The file itself may be missing, or another command's."""
    parts: dict[str, Any] = {
        name: {key: item.to_dict(omit_none=False) for key, item in getattr(manifest, name).items()}
        for name in _SECTIONS
    }
    parts["disabled"] = {key: [item.to_dict() for item in items] for key, items in manifest.disabled.items()}
    # Through JSON, so that a date in a config is the text that an audit will hash.
    plain: dict[str, Any] = msgspec.json.decode(json.dumps(parts, cls=ForgivingJSONEncoder))
    return {**_macros_only(manifest), **plain}


def _macros_only(manifest: Any) -> dict[str, Any]:
    macros = {
        key: {"macro_sql": macro.macro_sql, "depends_on": {"macros": macro.depends_on.macros}}
        for key, macro in manifest.macros.items()
    }
    return {"metadata": manifest.metadata.to_dict(), "nodes": {}, "macros": macros}


class LoadedManifest:
    """dbt's manifest as a Project, with the hashes of its nodes. Make it before dbt compiles them in place."""

    def __init__(self, config: Any, manifest: Any, policy_file: PolicyFile | None = None) -> None:
        plain, root = manifest_dict(manifest), Path(config.project_root).absolute()
        self.project = project_from(plain, policy_file=policy_file, root=root, target_path=target_folder(config))
        self.converted = convert_manifest(plain)
        self.definitions = Definitions(self.converted)
        self.inputs = _hash_inputs(config, manifest, self.definitions)

    def hashes_without_data(self) -> dict[str, str]:
        """Return each node's hash, leaving out the rows of seeds and the values of vars."""
        nodes = self.project.nodes.values()
        return self.definitions.hashes((replace(n, kind=Kind.SOURCE) if n.kind is Kind.SEED else n for n in nodes), {})

    def signatures(self) -> dict[str, str]:
        """Return the signature of each node's code, under which its results are saved."""
        return signatures(self.converted, self.project, self.inputs)


def _hash_inputs(config: Any, manifest: Any, definitions: Definitions) -> dict[str, str]:
    """Hash the vars, the environment variables and the target that each model, test, hook or freshness check reads."""

    def hashed(node: Any, uses: Uses) -> str:
        return digest(repr(_values(config, RuntimeVar({}, config, node)._merged, uses, definitions, frozenset())))

    def hashed_vars(node: Any, uses: Uses) -> str:
        """A diff compares vars between two targets, so it needs a hash without the target and the macros."""
        return hashed(node, replace(uses, macros="", target=False))

    inputs = {}
    for node_id, node in manifest.nodes.items():
        if node.resource_type == "seed" and node.checksum.name == "path":
            # dbt does not hash a large seed, so without this a build of other rows would still count.
            with suppress(OSError):
                inputs[node_id] = checksum(Path(node.root_path, node.original_file_path).read_text("utf-8", "replace"))
        elif node.resource_type in ("model", "snapshot"):
            uses = definitions.uses(node.raw_code)
            if uses.vars or uses.env_vars or uses.target:
                inputs[node_id] = f"{hashed(node, uses)}/{hashed_vars(node, uses)}"
    for node_id, node in (*manifest.nodes.items(), *manifest.sources.items()):
        uses = definitions.uses(_jinja_beside(node))
        if uses.vars or uses.env_vars or uses.target:
            inputs[other_jinja_key(node_id)] = hashed(node, uses)
        uses = definitions.uses(node.raw_code) if node.resource_type == "operation" else uses
        if uses.vars or uses.env_vars:
            inputs[f"{node_id}#vars"] = hashed_vars(node, uses)
    return inputs


def _jinja_beside(node: Any) -> str:
    """Return the Jinja that a node has outside its query: in hooks, a test's arguments or a freshness query."""
    generic = getattr(node, "test_metadata", None)
    arguments = generic.kwargs if generic else getattr(node, "loaded_at_query", None)
    hooks = [hook.sql for name in ("pre_hook", "post_hook") for hook in getattr(node.config, name, ())]
    return other_jinja(str(node.resource_type), getattr(node, "raw_code", ""), arguments, hooks)


def _values(
    config: Any, variables: Mapping[str, Any], uses: Uses, definitions: Definitions, seen: frozenset[str]
) -> list[object]:
    environment = get_invocation_context().env
    found: list[object] = [uses.macros]
    found += [(name, environment.get(name)) for name in _names(uses.env_vars, environment)]
    if uses.target:
        found.append((config.target_name, config.credentials.database, config.credentials.schema))
    names = [name for name in _names(uses.vars, variables) if name not in seen]
    for name in names:
        value = variables.get(name)
        found.append((name, name in variables, value))
        # dbt renders a var's value as Jinja.
        if isinstance(value, str) and _JINJA.search(value):
            found += _values(config, variables, definitions.uses(value), definitions, seen.union(names))
    return found


def _names(used: frozenset[str], known: Mapping[str, Any]) -> list[str]:
    return sorted(known if ANY in used else used, key=str)


def target_folder(config: Any) -> Path:
    return Path(config.project_target_path)


def stamped(evidence: Evidence, config: Any, manifest: Any, inputs: Mapping[str, str]) -> Evidence:
    """Tie the evidence to the manifest that this command writes, and save the policy as it stands, valid or not."""
    path = Path(config.project_root, POLICY_NAME)
    policy = read_text(path) if path.is_file() else None
    invocation = manifest.metadata.invocation_id
    evidence = with_invocation(evidence, invocation, inputs, policy, config.target_name)
    evidence = replace(evidence, companions=companions(path.parent, policy))
    kept = {key: each for key, each in evidence.checksums.items() if key in evidence.inputs}
    # Only the first time, so that a file saved during a long build is not taken for what was built.
    if invocation not in kept:
        parsed = {key: file.checksum.checksum for key, file in manifest.files.items() if file.checksum.name == "sha256"}
        with suppress(InputError):
            kept[invocation] = take_checksums(path.parent, parsed)
    return replace(evidence, checksums=kept)


def stamp(config: Any, manifest: Any) -> None:
    """Keep saved evidence usable with the manifest that any dbt command has just written."""
    if (target_folder(config) / EVIDENCE_FILE).exists():
        inputs = _hash_inputs(config, manifest, Definitions(convert_manifest(_macros_only(manifest))))
        update_evidence(target_folder(config), lambda evidence: stamped(evidence, config, manifest, inputs))
