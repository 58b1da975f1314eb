"""Puts a subquery in the place of a table. It works on tokens, so all else stays as the user wrote it."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence

from sqlglot.tokenizer_core import Token, TokenType

from dbt_weir.sql.parse import tokenize

# Writes the subquery, given what to select from and the words of the query that reads the table.
Subquery = Callable[[str, Collection[str]], str]

_STARTS_TABLES = {"from", "join", "pivot", "unpivot", "summarize"}
_ENDS_TABLES = {"select", "where", "group by", "having", "order by", "qualify", "window"}
_BEFORE_A_TABLE = {*_STARTS_TABLES, ",", "(", ":"}
# Words that start a clause. Any other word after a table is its alias, as is one of these if it qualifies a column.
_CLAUSE = re.compile(
    r"(?:anti|asof|at|cross|except|fetch|for|full|group|having|inner|intersect|join|left|limit|match_recognize|natural"
    r"|offset|on|order|pivot|positional|qualify|right|select|semi|tablesample|union|unpivot|using|where|window)\b"
)
# Clauses such as time travel, which only a table may have. They match words outside brackets, with `?` for a value.
_VERSION = re.compile(
    r"at \( \) |for (?:version|timestamp) as of (?:[+-] )?(?:(?:\w+ )?(?:\? (?:(?:second|minute|hour|day) )?|\( \) )"
    r"|current_\w+ )(?:[+-] interval \? \w+ )*"
)
_SAMPLE = re.compile(r"tablesample \w+ \( \) (?:repeatable \( \) )?")
_ALIAS = re.compile(r"(?:as )?\S+ (?:\( \) )?")


def with_subquery(sql: str, dialect_name: str, relation: str, subquery: Subquery) -> str:
    """Replace each read of the relation, with or without its database."""
    query, wanted = _Query(sql, dialect_name), _Query(relation, dialect_name)
    is_name = wanted.words[-1] not in ("?", ")")
    alias = _alias(query, wanted) if is_name else _file_alias(wanted.tokens)
    pieces, done = [], 0
    for first, last in query.occurrences([wanted.texts, wanted.texts[-3:]] if is_name else [wanted.texts]):
        if query.word(last + 1) == ".":
            # Here the table's name qualifies one of its columns.
            text = alias
        elif query.is_a_table(first) and query.word(last + 1) != "(":
            first -= query.word(first - 1) == "only"
            read_to = query.after(_VERSION, last + 1)
            named_to = query.after_alias(read_to)
            sampled_to = query.after(_VERSION, query.after(_SAMPLE, named_to))
            read = f"{query.between(first, read_to)} {query.between(named_to, sampled_to)}".rstrip()
            own = query.between(read_to, named_to)
            name = own or (f"as {alias}" if alias and query.word(first - 1) not in (":", "summarize") else "")
            text, last = f"({subquery(read, query.words_around(first))}) {name}", sampled_to - 1
        else:
            continue
        pieces += [sql[done : query.tokens[first].start], text]
        done = query.tokens[last].end + 1
    return "".join(pieces) + sql[done:]


class _Query:
    def __init__(self, sql: str, dialect_name: str) -> None:
        self.sql, self.tokens = sql, tokenize(sql, dialect_name)
        self.texts = [f"'{t.text}" if t.token_type is TokenType.STRING else t.text.lower() for t in self.tokens]
        # Like `texts`, with stand-ins for values and quoted names so that they cannot be taken for keywords.
        stand_ins = {TokenType.STRING: "?", TokenType.NUMBER: "?", TokenType.IDENTIFIER: "_"}
        self.words = [stand_ins.get(token.token_type, token.text.lower()) for token in self.tokens]
        # For each token, the index of the opening bracket around it. A closing bracket counts as outside its pair.
        self._within: list[int] = []
        opened = [-1]
        for index, word in enumerate(self.words):
            if word in (")", "]", "}") and len(opened) > 1:
                opened.pop()
            self._within.append(opened[-1])
            if word in ("(", "[", "{"):
                opened.append(index)

    def word(self, index: int) -> str:
        return self.words[index] if 0 <= index < len(self.words) else ""

    def between(self, start: int, end: int) -> str:
        return self.sql[self.tokens[start].start : self.tokens[end - 1].end + 1] if start < end else ""

    def occurrences(self, spellings: Sequence[list[str]]) -> Iterator[tuple[int, int]]:
        start = 0
        while start < len(self.texts):
            length = next((len(one) for one in spellings if self.texts[start : start + len(one)] == one), 0)
            if length and self.word(start - 1) != ".":
                yield start, start + length - 1
            start += length or 1

    def qualifies(self, name: str) -> bool:
        """Whether the name qualifies a column anywhere. In `where .5 < x` it does not, as a number follows the dot."""
        return any(self.word(i + 1) == "." and self.word(i + 2) != "?" for i, _ in self.occurrences([[name]]))

    def is_a_table(self, index: int) -> bool:
        """Whether a table may stand here. Elsewhere, `raw.orders` means the column `orders` of an alias `raw`."""
        before = self.word(index - 1)
        if before in ("(", "only"):
            return self.is_a_table(index - 1)
        clauses = (i for i in reversed(self._level(index)) if i < index and self._starts_a_clause(i))
        return before in _BEFORE_A_TABLE and self.word(next(clauses, -1)) in _STARTS_TABLES

    def _starts_a_clause(self, index: int) -> bool:
        word, before = self.words[index], self.word(index - 1)
        in_function = self.word(self._within[index] - 1) in ("extract", "trim", "substring", "overlay")
        is_operand = before == "." or (word == "from" and (in_function or before == "distinct"))
        return word in _STARTS_TABLES | _ENDS_TABLES and not is_operand

    def after(self, pattern: re.Pattern[str], start: int) -> int:
        """Return the index after the pattern, or `start` if it does not match there."""
        # A token may be several words, as `for version` is.
        level = [(i, word) for i in self._level(start - 1) if i >= start for word in self.words[i].split()]
        found = pattern.match("".join(f"{word} " for _, word in level))
        return level[found[0].count(" ") - 1][0] + 1 if found else start

    def _level(self, index: int) -> list[int]:
        """Return the indexes of the tokens in the same brackets as this one."""
        return [i for i, opening in enumerate(self._within) if opening == self._within[index]]

    def after_alias(self, start: int) -> int:
        """Return the index after a table's alias and its list of columns, or `start` if it has none."""
        word = self.word(start)
        is_clause = _CLAUSE.match(word) and not self.qualifies(word)
        return start if is_clause or not re.match(r"\w", word) else self.after(_ALIAS, start)

    def words_around(self, index: int) -> set[str]:
        """Return the words of the query that has this table in its FROM clause, including its subqueries."""
        opening = self._within[index]
        while opening >= 0 and self.is_a_table(opening + 1):
            opening = self._within[opening]
        end = next((i for i in range(index, len(self.words)) if self._within[i] < opening), None)
        return set(self.texts[opening + 1 : end])


def _alias(query: _Query, relation: _Query) -> str:
    """Return an alias for the subquery: the table's name, unless a table in another schema has that name too."""
    schema, name = relation.texts[-3:][0], relation.texts[-1]
    triples = zip(query.texts, query.words[1:], query.texts[2:], strict=False)
    has_namesake = any(after == name and dot == "." and before != schema for before, dot, after in triples)
    if has_namesake and not query.qualifies(name):
        return '"' + re.sub(r"\W", "_", f"weir_{schema}_{name}") + '"'
    return relation.sql[relation.tokens[-1].start :]


def _file_alias(tokens: Sequence[Token]) -> str:
    """Return the alias that DuckDB gives to a file, which comes from the file's name."""
    name = tokens[0].text.rpartition("/")[2].partition(".")[0]
    return f'"{name}"' if len(tokens) == 1 and name.isidentifier() else ""
