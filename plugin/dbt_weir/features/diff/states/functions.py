"""The functions that a project defines in the warehouse: dbt's `function` nodes, and those that its SQL creates."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from dbt_weir.features.diff.states.revision import Revision
from dbt_weir.features.diff.states.template_text import macro_name, tokens
from dbt_weir.project.consumers import words
from dbt_weir.project.definitions import digest
from dbt_weir.project.graph import reach

# The name under which a function is listed when Jinja computes its real name.
UNNAMED = "*"

# A policy is listed too, since a column or a table calls it as it would a function.
_CREATES = re.compile(
    r"\bcreate\s+(?:or\s+(?:replace|alter)\s+)?(?:(?:temp|temporary|secure|external|aggregate|table)\s+)*"
    r"(?:function|macro|aggregate|(?:masking|row\s+access)\s+policy)\s+(?:if\s+not\s+exists\s+)?"
    r"((?:\{\{[^{}]*\}\}|[^\s({])+)\s*(?:\(|as\b|with\b)",
    re.IGNORECASE | re.DOTALL,
)
_TAG = re.compile(r"\{%.*?%\}|\{\{.*?\}\}", re.DOTALL)
_SETS = re.compile(r"\{%-?\s*set\b")
_COMMENT = re.compile(r"\{#.*?#\}|^\s*--[^\n]*", re.DOTALL | re.MULTILINE)
_MACRO_ENDS = re.compile(r"\{%-?\s*(?:end)?macro\b.*?%\}", re.DOTALL)
_NAME = re.compile(r"""(?:^|\.)["`']?(\w+)["`']?$""")
# In a language other than SQL, indentation and `--` have a meaning.
_NOT_SQL = re.compile(r"\blanguage\s+'?(?!sql\b|plpgsql\b)\w", re.IGNORECASE)
_VOLATILE = frozenset({"random", "rand", "uuid", "uuid_string", "gen_random_uuid", "generate_uuid", "nextval"})
_READS_VAR = re.compile(r"\b(?:env_)?var\s*\(")
_NO_EFFECT = (
    "contract",
    "docs",
    "tags",
    "meta",
    "group",
    "persist_docs",
    "grants",
    "schema",
    "database",
    "static_analysis",
)


class Function(Struct, frozen=True):
    # A hash of all that decides what it returns.
    definition: str
    # A hash of the vars that it reads. Empty if it reads none, and None if their values are not known.
    variables: str | None
    # Every word in its body, in lower case. Among them are the functions that it calls and the columns that it reads.
    words: frozenset[str]
    # Each call may return another value.
    volatile: bool
    # The nodes that a `function` node reads.
    parents: tuple[str, ...] = ()


# By name in lower case, without the schema. An overloaded name has several.
Functions = Mapping[str, list[Function]]


def statements(templates: Iterable[str]) -> set[str]:
    """Split templates into statements in lower case, without layout and comments, and with their Jinja kept."""
    texts = (_MACRO_ENDS.sub(";", _COMMENT.sub(" ", template)).lower() for template in templates)
    return {" ".join(re.findall(r"\w+|\S", part)) for text in texts for part in text.split(";")} - {""}


def read_functions(side: Revision) -> Functions:
    found = defaultdict(list)
    for name, function in (*_of_nodes(side), *_created(side)):
        found[name].append(function)
    return dict(found)


def _of_nodes(side: Revision) -> Iterator[tuple[str, Function]]:
    for key, raw in (side.manifest.functions or {}).items():
        code = raw.raw_code or ""
        used = [code, *side.own_macros(code).values()]
        signature = [{**each, "description": None} for each in (*(raw.arguments or ()), raw.returns or {})]
        config = {name: value for name, value in side.config(key).items() if value and name not in _NO_EFFECT}
        variables = (
            (digest(tokens(raw.compiled_code)) if raw.compiled_code else None)
            if any(map(_READS_VAR.search, used))
            else ""
        )
        body = code.replace("\r\n", "\n") if raw.language == "python" else [tokens(text) for text in used]
        named = words(used, raw.compiled_code)
        volatile = raw.setting("volatility") == "non-deterministic" or not _VOLATILE.isdisjoint(named)
        function = Function(digest(body, signature, config), variables, named, volatile, raw.needs)
        yield (raw.alias or raw.name).lower(), function


def _created(side: Revision) -> Iterator[tuple[str, Function]]:
    hooked = [key for key in (*side.operations, *side.project.nodes) if side.hooks(key)]
    templates = [*side.own_macros().items(), *(("", text) for key in hooked for text in side.hooks(key, False))]
    for macro_id, written in dict.fromkeys(templates):
        text = _COMMENT.sub(" ", written) if "create" in written.lower() else ""
        starts = list(_CREATES.finditer(text))
        if not starts:
            continue
        # Jinja elsewhere in the template, and the arguments of those who call it, can be written into any statement.
        context = [tag for tag in _TAG.findall(text) if re.match(r"\{%-?\s*(?:set|if|elif|for|macro)\b", tag)]
        context += _call_sites(macro_id, templates)
        for start, end in zip(starts, [*(each.start() for each in starts[1:]), len(text)], strict=True):
            statement = _MACRO_ENDS.sub("", text[start.start() : end]).replace("\r\n", "\n").strip().rstrip("; \n")
            called = side.own_macros(" ".join([statement, *(tag for tag in context if _SETS.match(tag))]))
            used = [*context, *called.values()]
            body = statement if _NOT_SQL.search(statement) else tokens(statement)
            name, named = _NAME.search(start[1]), words(statement)
            definition = digest(body, [tokens(each) for each in used])
            hashes = [side.hook_variables(key) for key in hooked if written in side.hooks(key)]
            variables = (
                (digest(hashes) if hashes and all(hashes) else None)
                if any(map(_READS_VAR.search, [statement, *used]))
                else ""
            )
            function = Function(definition, variables, named, not _VOLATILE.isdisjoint(named))
            yield name[1].lower() if name else UNNAMED, function


def _call_sites(macro_id: str, templates: list[tuple[str, str]]) -> list[str]:
    """Collect the Jinja tags that call a macro, directly or through other macros."""
    pending = [macro_id] if macro_id else []
    sites: set[str] = set()
    for key in pending:
        name = macro_name(key)
        for caller, text in templates:
            tags = [tag for tag in _TAG.findall(text) if name in words(tag)] if name in text and caller != key else []
            if tags:
                sites.update(tags, filter(_SETS.match, _TAG.findall(text)))
                pending += [caller] if caller and caller not in pending else []
    return sorted(sites)


def changed_functions(old: Functions, new: Functions) -> dict[str, str]:
    """Hash the edit of each function, by name. A function that calls an edited one has changed too."""
    edits = {}
    for name in old.keys() | new.keys():
        both = old.get(name, []), new.get(name, [])
        has_vars = all(each.variables is not None for functions in both for each in functions)
        before, after = (sorted({(f.definition, f.variables if has_vars else "") for f in side}) for side in both)
        if before != after:
            edits[name] = digest(before, after)
    found = {}
    for name in sorted(old.keys() | new.keys()) if edits else ():
        if reached := sorted(edits[other] for other in called_from([name], new) if other in edits):
            found[name] = digest(reached)
    return found


def called_from(names: Iterable[str], functions: Functions) -> set[str]:
    """Return these functions, and all that they may call."""
    return reach(names, lambda name: (w for each in functions.get(name, ()) for w in each.words if w in functions))


def with_old_functions(sql: str, edits: Mapping[str, str]) -> str:
    """Give each edited function another name, so that whatever is computed from its result compares as different."""
    if not edits:
        return sql
    call = re.compile(rf"""\b(?:{"|".join(map(re.escape, edits))})(?=["`]?\s*\()""", re.IGNORECASE)
    return call.sub(lambda match: f"{match[0]}_{edits.get(match[0].lower())}", sql)
