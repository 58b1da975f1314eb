"""Keeps a model's post-hooks from acting on rows that its tests may yet reject.

Each hook is rendered in its turn, and what it does to the model's own table is done at once, for the tests to see.
A statement that could not be undone waits until they have passed.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from dbt_weir.bridge import commit_guard
from dbt_weir.bridge.connection import committed
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.hooks import changes_own_rows
from dbt_weir.features.gate.in_dbt.dbt_nodes import edited
from dbt_weir.sql.hook_statements import Statement, as_one, called_sources, exports, statements
from dbt_weir.warehouses.connection import Writer
from dbt_weir.warehouses.registry import engine_for

_OURS = "modules.weir."
_TRANSACTION_VERBS = ("begin", "start", "commit", "end")
_WRITES = r"\b(?:delete\s+from|truncate(?:\s+table)?|update|(?:merge|insert)\s+into)\s+"
_WRITES_THIS = re.compile(_WRITES + r"\{\{-?\s*this\s*-?\}\}", re.IGNORECASE)
# A name that is put together as text starts with % or a quote, and may be the model's.
_WRITES_TABLE = re.compile(_WRITES + r"""(?:only\s+)?(?:[\w"]+\.)*"?(?!set\b)(\w+|[%'])""", re.IGNORECASE)
# These statements never wait: they move no rows, and a later model may need what they define.
_DEFINES = re.compile(r"\b(?:create(?:\s+or\s+replace)?|drop)\s+(?:view|macro|function|schema|type|sequence)\b", re.I)


def may_change_rows(collector: EvidenceCollector, hooks: Iterable[Any]) -> bool:
    return any(changes_own_rows(text) for text in _texts(collector, hooks))


def surely_change_rows(collector: EvidenceCollector, hooks: Iterable[Any]) -> bool:
    return any(_WRITES_THIS.search(text) for text in _texts(collector, hooks))


def _texts(collector: EvidenceCollector, hooks: Iterable[Any]) -> list[str]:
    return [" ".join([hook.sql, *collector.macros_of(hook.sql).values()]) for hook in hooks]


class PostHooks:
    """With `provisional`, the model is committed before its last tests, so writes to other tables wait too."""

    def __init__(self, collector: EvidenceCollector, model: Any, *, provisional: bool) -> None:
        self._adapter, self._mode, self._provisional = collector.adapter, collector.mode, provisional
        self._engine = engine_for(collector.project.adapter)
        self._name = model.schema.lower(), model.alias.lower()
        self._hooks: list[Any] = []
        self._routines: Mapping[str, str | None] = {}
        self._waiting: list[Statement] = []
        self.delayed_any = False

    def around(self, model: Any, execute: Callable[[], Any]) -> Any:
        """Run the model with its hooks passed through `render`."""
        self._hooks = model.config.post_hook
        if not any(map(self._is_watched, self._hooks)):
            return execute()
        functions = committed(self._adapter, self._engine.writing_functions)
        self._routines = {name.lower(): source for name, source in functions}
        with edited(model), self._mode.handling(model.unique_id, self):
            for index, hook in enumerate(model.config.post_hook):
                if self._is_watched(hook):
                    hook.sql = f"{{{{ {_OURS}handler(model.unique_id).render(context, {index}) }}}}"
            return execute()

    def _is_watched(self, hook: Any) -> bool:
        return _OURS not in hook.sql and (hook.transaction or self._provisional)

    def render(self, context: Any, index: int) -> str:
        """Return what dbt is to run now. Statements that the hook sends with `run_query` may have to wait too."""
        with commit_guard.rewriting(lambda sql: self._due(sql) or "select 1 limit 0"):
            script = context["render"](self._hooks[index].sql)
        return self._due(script)

    def run_waiting(self, connection: Writer) -> None:
        while self._waiting:
            connection.execute(self._waiting.pop(0).text)

    def _due(self, script: str) -> str:
        """Return the part of the script that may run now, and keep the rest for `run_waiting`."""
        due: list[Statement] = []
        found = statements(script, self._engine.dialect.name)
        if found and not self._engine.has_cursors:
            found = [as_one(script, found)]
        for statement in found:
            if self._must_wait(statement):
                self._waiting.append(statement)
                self.delayed_any = True
            else:
                due += [*self._needed_by(statement), statement]
        return script if due == found else "\n;\n".join(statement.text for statement in due)

    def _must_wait(self, statement: Statement) -> bool:
        if self._writes_the_model(statement):
            return False
        if exports(statement, self._routines):
            return True
        if self._provisional and not _DEFINES.search(statement.text) and self._acts_elsewhere(statement):
            return True
        if statement.commits or any(earlier.commits for earlier in self._waiting):
            return not self._provisional and (bool(statement.writes) or statement.verb in _TRANSACTION_VERBS)
        # A statement also waits if it would change or remove what a waiting one has yet to read.
        needed = {word for earlier in self._waiting for word in earlier.words}
        return any(name[-1] in needed for name in statement.tables) or (statement.verb == "detach" and bool(needed))

    def _writes_the_model(self, statement: Statement) -> bool:
        return any(self._name[-len(name[-2:]) :] == name[-2:] for name in statement.tables)

    def _acts_elsewhere(self, statement: Statement) -> bool:
        """Return whether it writes other tables, also through a function, or alters one whose writes are waiting."""
        bodies = [statement.text] if statement.verb == "do" else []
        bodies += [source or "" for source in called_sources(statement, self._routines)]
        written = {name.lower() for body in bodies for name in _WRITES_TABLE.findall(body)}
        if statement.tables or written:
            return written.isdisjoint([self._name[1], "%", "'"])
        awaited = {name[-1] for earlier in self._waiting for name in earlier.tables}
        return bool(statement.writes) and not awaited.isdisjoint(statement.words)

    def _needed_by(self, statement: Statement) -> list[Statement]:
        """Take out the waiting statements that fill a table which this one reads."""
        words, needed = set(statement.words), []
        for earlier in reversed(self._waiting):
            if any(name[-1] in words for name in earlier.tables) and not exports(earlier, self._routines):
                words |= earlier.words
                needed.append(earlier)
        # Rows that a hook removes may be the only ones from which the model could be built again.
        if not self._writes_the_model(statement) and all(earlier.verb in ("delete", "truncate") for earlier in needed):
            return []
        self._waiting = [earlier for earlier in self._waiting if earlier not in needed]
        return needed[::-1]
