"""The plugin that dbt loads, and every place where it wraps dbt's own code. None of those is a public API.

dbt imports this file in every project, so the rest of weir is imported only once a project is seen to have opted in.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial, wraps
from importlib import import_module
from typing import TYPE_CHECKING, Any

from dbt.adapters.factory import get_adapter_by_type
from dbt.plugins.manager import dbt_hook, dbtPlugin
from dbt.version import __version__ as dbt_version

from dbt_weir.bridge import commit_guard, heap, lookups
from dbt_weir.bridge.messages import WeirError, describe_crash, say
from dbt_weir.bridge.mode import BuildMode, RunKind
from dbt_weir.errors import InputError

if TYPE_CHECKING:
    from dbt_weir.dbt_plugin.commands import Build
    from dbt_weir.features.erase.in_dbt.keeping_out import KeepingOut
    from dbt_weir.features.gate.in_dbt.publisher import Publisher

SUPPORTED = ((1, 10), (1, 11), (1, 12))
_GATED_COMMANDS = ("build", "run", "snapshot")
# No check stands before these, and an assessment needs their results too.
_RECORDED_COMMANDS = ("seed", "test", "clone", "freshness")
_GUARD = re.compile(r"\bweir_guard\s*\(")
_JINJA_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)


class WeirPlugin(dbtPlugin):
    def initialize(self) -> None:
        _install()

    @dbt_hook  # type: ignore[untyped-decorator]
    def get_manifest_artifacts(self, manifest: Any) -> dict[str, Any]:
        """Called whenever a command has parsed the project and written its manifest."""
        _stamp(manifest)
        return {}


def _stamp(manifest: Any) -> None:
    try:
        config = get_adapter_by_type(manifest.metadata.adapter_type).config  # type: ignore[no-untyped-call]
        if has_opted_in(config) and not _install():
            from dbt_weir.bridge.artifacts import stamp

            stamp(config, manifest)
    except Exception as error:
        say(f"weir.json was not updated: {describe_crash(error)}")


class _Command:
    """A dbt command in a project that has opted in. Macros see it as `modules.weir`."""

    def __init__(self, task: Any, mode: BuildMode) -> None:
        self._task, self._mode = task, mode
        self._build: Build | None = None
        self._keeping_out: KeepingOut | None = None

    def guard(self) -> None:
        if (unsupported := _install()) and self._task.args.which in _GATED_COMMANDS:
            from dbt_weir.bridge.policy import cannot_check

            say(cannot_check(self._task.config, unsupported, always_stop=True))

    def check(self, checks: object, select: object) -> None:
        if unsupported := _install():
            raise WeirError(unsupported)
        if self._task.args.which != "run-operation":
            raise WeirError("weir_check is an operation: run it with `dbt run-operation weir_check`")
        from dbt_weir.dbt_plugin.commands import check

        check(self._task.config, self._task.manifest, checks, select)

    def window(
        self,
        node_id: str,
        start: object,
        end: object,
        column: str = "",
        period: str = "day",
        quarantine: bool | None = True,
    ) -> None:
        """The dates that weir_window chose, for the release's record and the quarantine, which None leaves as it is."""
        if self._build and quarantine is not None:
            from dbt_weir.features.quarantine.in_dbt import Window

            self._build.windows.add(Window(node_id, str(start), str(end), column, period, bool(quarantine)))
        if self._publisher:
            self._publisher.note_window(node_id, str(start), str(end))

    def attempt(self, release_id: str) -> object:
        """For the two hooks that the gate gives a model."""
        return self._publisher and self._publisher.attempt(release_id)

    def handler(self, key: str) -> object:
        return self._mode.handlers[key]

    def replacement(self) -> object:
        """For the hooks that a backfill gives a model."""
        return self._mode.backfill

    @property
    def _publisher(self) -> "Publisher | None":
        return self._build.publisher if self._build and self._build.gate else None


# dbt runs one command at a time in a process.
_command: _Command | None = None
# dbt's runner has no argument in which to pass this on.
_mode: BuildMode | None = None


@contextmanager
def running_in(mode: BuildMode, manager_class: Any) -> Iterator[None]:
    """Give this mode to the dbt command that runs inside the block."""
    global _mode
    if mode.is_try and (unsupported := _install()):
        raise InputError("dbt-core", *unsupported.split("\n  = help: "))
    _mode = mode
    try:
        with _screened(manager_class, mode.screen) if mode.screen else nullcontext():
            yield
    finally:
        _mode = None


@contextmanager
def _screened(manager_class: Any, screen: Callable[[str, str], None]) -> Iterator[None]:
    """Meanwhile `screen` sees the connection's name and each statement before it is sent, and may raise."""

    def add_query(original: Callable[..., Any], manager: Any, sql: str, *args: Any, **kwargs: Any) -> Any:
        screen(manager.get_thread_connection().name or "", sql)
        return original(manager, sql, *args, **kwargs)

    original = manager_class.add_query
    manager_class.add_query = _wrapped(original, add_query)
    try:
        yield
    finally:
        manager_class.add_query = original


def has_opted_in(config: Any) -> bool:
    return any(_GUARD.search(_JINJA_COMMENT.sub("", hook)) for hook in config.on_run_start)


def _run_task(original: Callable[..., Any], task: Any) -> Any:
    global _command
    mode = _mode or BuildMode()
    if mode.kind in (RunKind.REPLAY, RunKind.ANALYSIS) or not (mode.is_try or has_opted_in(task.config)):
        return original(task)
    _command = command = _Command(task, mode)
    try:
        result = original(task)
    except KeyboardInterrupt:
        if command._build:
            say("not-verified: interrupted. `weir status` shows which release each gated model holds")
        raise
    finally:
        _command = None
    # `dbt docs generate` writes a manifest too, and dbt does not tell its plugins of that one.
    if task.args.which == "generate":
        _stamp(task.manifest)
    if command._build:
        say(command._build.summary(task.node_results))
    return result


def _context_modules(original: Callable[..., Any]) -> Any:
    return {**original(), "weir": _command} if _command else original()


def _execute_nodes(original: Callable[..., Any], task: Any) -> Any:
    """By now dbt has applied --defer and run the on-run-start hooks."""
    which = task.args.which
    compiling = which == "compile" and task.args.write_json and not getattr(task.args, "inline", None)
    if _command is None or not (compiling or which in _GATED_COMMANDS or which in _RECORDED_COMMANDS):
        return original(task)
    try:
        from dbt_weir.dbt_plugin.commands import Build, record_compile, recording
        from dbt_weir.features.erase.in_dbt.keeping_out import keeping_out
    except ImportError as error:
        from dbt_weir.bridge.policy import cannot_check

        if _command._mode.is_try:
            raise
        cause = describe_crash(error)
        say(cannot_check(task.config, cause) if which in _GATED_COMMANDS else f"weir.json was not updated: {cause}")
        return original(task)
    selected = {node.unique_id for node in task._flattened_nodes}
    if compiling:
        results = original(task)
        record_compile(task.config, task.manifest, selected)
        return results
    if which not in _GATED_COMMANDS:
        _command._keeping_out = keeping_out(task.config, task.manifest, selected, None) if which == "test" else None
        with recording(task, selected, None):
            return original(task)
    with heap.lasting(partial(Build, task, selected, _command._mode)) as build:
        _command._keeping_out = keeping_out(task.config, task.manifest, selected, build.project)
        _command._build = build
        interrupted = True
        try:
            with recording(task, selected, build):
                try:
                    results = original(task)
                finally:
                    build.settle()
            interrupted = False
        finally:
            build.finish(task.node_results, _command._keeping_out, interrupted=interrupted)
    return results


def _call_runner(original: Callable[..., Any], task: Any, runner: Any) -> Any:
    """dbt calls this for each node, also one that it skips, and starts the node's children when it returns."""
    result = original(task, runner)
    if _command and _command._publisher and not hasattr(runner, "batch_idx"):
        _command._publisher.finished(result)
    return result


def _execute_model(original: Callable[..., Any], runner: Any, model: Any, manifest: Any) -> Any:
    execute = partial(original, runner, model, manifest)
    if not (_command and _command._build):
        return execute()
    return _command._build.run(runner, model, execute, _command._keeping_out)


def _compile_node(original: Callable[..., Any], compiler: Any, node: Any, *args: Any, **kwargs: Any) -> Any:
    publisher = _command and _command._publisher
    screen = publisher.compile_screen(node) if publisher else None
    with commit_guard.screening(screen) if screen else nullcontext():
        compile_node = partial(original, compiler, node, *args, **kwargs)
        compiled = lookups.compiled(compile_node) if _command else compile_node()
    if _command and _command._keeping_out and compiled.resource_type == "test":
        compiled.compiled_code = _command._keeping_out.filtered(compiled)
    return compiled


def _add_query(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    connection, cursor = commit_guard.add_query(original, *args, **kwargs)
    lookups.note(cursor)
    return connection, cursor


def _execute_test(original: Callable[..., Any], runner: Any, test: Any, manifest: Any) -> Any:
    publisher = _command and _command._publisher
    passed = publisher.passed(test) if publisher and test.resource_type == "test" else None
    return runner.build_test_run_result(test, passed) if passed else original(runner, test, manifest)


# These let macros reach weir, also to say that this dbt is not supported.
_DOORS: dict[str, Callable[..., Any]] = {
    "dbt.context.base:get_context_modules": _context_modules,
    "dbt.task.runnable:GraphRunnableTask.run": _run_task,
    "dbt.task.run_operation:RunOperationTask.run": _run_task,
}
_GATE: dict[str, Callable[..., Any]] = {
    "dbt.task.runnable:GraphRunnableTask.execute_nodes": _execute_nodes,
    "dbt.task.runnable:GraphRunnableTask.call_runner": _call_runner,
    # Seeds, snapshots and single batches inherit this one.
    "dbt.task.run:ModelRunner.execute": _execute_model,
    "dbt.task.run:MicrobatchModelRunner.execute": _execute_model,
    "dbt.task.test:TestRunner.execute": _execute_test,
    "dbt.compilation:Compiler.compile_node": _compile_node,
    "dbt.adapters.sql.connections:SQLConnectionManager.commit": commit_guard.commit,
    "dbt.adapters.sql.connections:SQLConnectionManager.add_query": _add_query,
}


@cache
def _install() -> str | None:
    """Patch dbt, once in a process. Return why weir cannot work with this dbt, if so."""
    release = tuple(int(number) for number in re.findall(r"\d+", dbt_version)[:2])
    if _patch(_DOORS) and release in SUPPORTED and _patch(_GATE):
        return None
    releases = ", ".join(f"{major}.{minor}" for major, minor in SUPPORTED)
    return (
        f"this dbt-weir works inside dbt-core {releases}, and not inside {dbt_version}\n"
        "  = help: install one of those, or upgrade dbt-weir. `weir audit` works with any dbt"
    )


def _patch(wrappers: dict[str, Callable[..., Any]]) -> bool:
    """Wrap all of them or, if one is not there, none."""
    found = []
    try:
        for place, wrapper in wrappers.items():
            module, _, path = place.partition(":")
            owner_name, _, name = path.rpartition(".")
            owner = getattr(import_module(module), owner_name) if owner_name else import_module(module)
            found.append((owner, name, _wrapped(getattr(owner, name), wrapper)))
    except (ImportError, AttributeError):
        return False
    for owner, name, function in found:
        setattr(owner, name, function)
    return True


def _wrapped(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def function(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    return function
