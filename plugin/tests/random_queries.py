"""Seeded, nested DuckDB queries over three small tables, with results that do not depend on the order of rows."""

import itertools
import random

TABLES = {
    "ta": {"k": "int", "a": "bigint", "s": "text", "x": "double"},
    "tb": {"k": "int", "b": "int", "s": "text", "m": "decimal(9,2)"},
    "tc": {"k": "bigint", "c": "smallint", "t": "text", "u": "text"},
}
NUMBER, TEXT = "number", "text"

# {n} and {s} stand for a number and a text.
_FORMS = {
    NUMBER: (
        *("({n} + {n})", "({n} - 1)", "abs({n})", "(- {n})", "coalesce({n}, {n})", "coalesce({n}, 0)"),
        *("nullif({n}, {n})", "length({s})", "cast({n} as bigint)", "try_cast({s} as int)", "greatest({n}, {n})"),
        *("case when {s} < {s} then {n} else {n} end", "case when {n} is null then 1 end", "if({n} > 1, {n}, null)"),
        *("([{n}, {n}])[2]", "({{'p': {n}, 'q': {s}}}).p", "list_sum(list_transform([{n}], lambda z: z + {n}))"),
        *("cast({n} in ({n}, 2) as int)", "floor({n})", "7"),
    ),
    TEXT: (
        *("upper({s})", "({s} || {s})", "concat({s}, {n})", "md5({s})", "coalesce({s}, {s})", "coalesce({s}, 'z')"),
        *("cast({n} as text)", "case {n} when 1 then {s} else {s} end", "({s}).upper().concat({s}).trim()"),
        *("struct_pack(p := {n}, q := {s})['q']", "(json_object('p', {s}, 'q', {s}) ->> 'p')", "nullif({s}, 'a')"),
        *("replace({s}, 'a', {s})", "concat_ws({s}, {s}, 'b')", "split({s}, 'a')[1]", "'w'"),
    ),
}
_AGGREGATES = {
    NUMBER: ("sum({n})", "max({n})", "count({s})", "count(*)", "min({n}) filter (where {s} > 'a')", "avg({n})"),
    TEXT: ("min({s})", "coalesce(max({s}), 'none')", "list_sort(list({s}))[1]"),
}
_CONDITIONS = ("{n} > 1", "{s} is not null", "{n} is null", "{n} <= {n}", "{s} <> {s} or {n} = 2", "{n} in (1, 2)")


class Generator:
    """A relation is its SQL and a map from each column's name to NUMBER or TEXT."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.numbers = itertools.count()

    def query(self, depth):
        if depth == 0:
            name = self.pick(list(TABLES))
            return f"select * from {name}", {c: TEXT if kind == "text" else NUMBER for c, kind in TABLES[name].items()}
        forms = (self.select, self.select, self.star, self.join, self.join, self.using, self.group, self.set_operation)
        more = (self.by_name, self.window, self.correlated, self.lateral, self.unnest, self.cte, self.unpivot)
        return self.pick((*forms, *more, self.pivot, self.struct))(depth - 1)

    def name(self):
        return f"v{next(self.numbers)}"

    def source(self, depth):
        sql, columns = self.query(self.random.randint(max(depth - 1, 0), depth))
        alias = self.name()
        return f"({sql}) as {alias}", columns, {f"{alias}.{name}": kind for name, kind in columns.items()}

    def fill(self, form, columns, depth=0):
        for mark, kind in (("{n}", NUMBER), ("{s}", TEXT)):
            while mark in form:
                form = form.replace(mark, self.expression(kind, columns, depth), 1)
        return form.replace("{{", "{").replace("}}", "}")

    def expression(self, kind, columns, depth):
        if depth and self.random.random() < 0.7:
            return self.fill(self.pick(_FORMS[kind]), columns, depth - 1)
        return self.pick([name for name in columns if columns[name] == kind] or ["1" if kind == NUMBER else "'a'"])

    def items(self, columns, kinds=None, depth=2):
        made = {self.name(): kind for kind in kinds or (NUMBER, TEXT, self.pick((NUMBER, TEXT)))}
        return ", ".join(f"{self.expression(kind, columns, depth)} as {name}" for name, kind in made.items()), made

    def where(self, columns):
        return f" where {self.fill(self.pick(_CONDITIONS), columns)}" if self.random.random() < 0.4 else ""

    def select(self, depth):
        source, columns, _ = self.source(depth)
        items, made = self.items(columns)
        more, later = self.items(columns | made, [TEXT])
        return (
            f"select {self.pick(('', '', 'distinct '))}{items}, {more} from {source}{self.where(columns)}",
            made | later,
        )

    def star(self, depth):
        source, columns, _ = self.source(depth)
        first, second = self.random.sample(list(columns), 2)
        swapped = {{first: second, second: first}.get(name, name): kind for name, kind in columns.items()}
        items, made = self.items(columns, [TEXT])
        text, result = self.pick(
            (
                (f"* exclude ({first}), {items}", {n: k for n, k in columns.items() if n != first} | made),
                (f"* replace ({self.expression(columns[first], columns, 1)} as {first})", columns),
                (f"* rename ({first} as {second}, {second} as {first})", swapped),
                ("coalesce(columns(*), null)", columns),
            )
        )
        return f"select {text} from {source}{self.where(columns)}", result

    def join(self, depth):
        (left, _, ours), (right, _, theirs) = self.source(depth), self.source(0)
        kind = self.pick(("inner", "left", "right", "full", "semi", "anti"))
        on = f"{self.expression(NUMBER, ours, 0)} = {self.expression(NUMBER, theirs, 0)}"
        visible = ours if kind in ("semi", "anti") else ours | theirs
        items, made = self.items(visible, depth=1)
        return f"select {items} from {left} {kind} join {right} on {on}{self.where(visible)}", made

    def using(self, depth):
        text, columns, qualified = "", {"k": NUMBER}, {}
        for place in range(self.random.randint(2, 3)):
            source, inner, _ = self.source(0 if place else depth)
            items, made = self.items(inner, [TEXT], 0)
            alias, side = self.name(), self.pick(("inner", "left", "right", "full"))
            table = f"(select {items}, {self.expression(NUMBER, inner, 0)} as k from {source}) as {alias}"
            text += self.pick((f" {side} join {table} using (k)", f" natural {side} join {table}")) if place else table
            columns, qualified = columns | made if place else made | columns, qualified | {f"{alias}.k": NUMBER}
        items, made = self.items(qualified, [NUMBER], 0)
        return f"select *, {items} from {text}{self.where(columns | qualified)}", columns | made

    def group(self, depth):
        source, columns, _ = self.source(depth)
        made = {self.name(): kind for kind in (NUMBER, TEXT)}
        items = ", ".join(f"{self.fill(self.pick(_AGGREGATES[k]), columns)} as {n}" for n, k in made.items())
        key = self.pick(list(columns))
        clause = self.pick((None, "all", "1", key, f"rollup ({key})", f"{key} having count(*) > 1"))
        if clause is None:
            return f"select {items} from {source}{self.where(columns)}", made
        return f"select {key}, {items} from {source} group by {clause}", {key: columns[key]} | made

    def set_operation(self, depth):
        (left, ours), (source, theirs, _) = self.query(depth), self.source(depth)
        operator = self.pick(("union all", "union", "except", "intersect", "except all"))
        return f"({left}) {operator} select {self.items(theirs, list(ours.values()), 1)[0]} from {source}", ours

    def by_name(self, depth):
        (left, ours), (right, theirs) = self.query(depth), self.query(0)
        if any(ours.get(name, kind) != kind for name, kind in theirs.items()):
            return left, ours
        return f"({left}) union all by name ({right})", ours | theirs

    def window(self, depth):
        source, columns, _ = self.source(depth)
        calls = ("rank() over (order by {s})", "sum({n}) over (partition by {s})", "count({n}) over (order by {n})")
        name, keep = self.name(), self.pick(("", " qualify rank() over (partition by {s} order by {n}) = 1"))
        call, keep = self.fill(self.pick(calls), columns), self.fill(keep, columns)
        return f"select *, {call} as {name} from {source}{keep}", columns | {name: NUMBER}

    def correlated(self, depth):
        (outer, columns, ours), (inner, _, theirs) = self.source(depth), self.source(0)
        link = f"from {inner} where {self.expression(NUMBER, theirs, 0)} = {self.expression(NUMBER, ours, 0)}"
        text, name = self.expression(TEXT, theirs, 0), self.name()
        forms = (f"(select max({text}) {link})", f"exists (select 1 {link})", f"({{s}} in (select {text} {link}))")
        value = self.fill(self.pick(forms), ours)
        return f"select *, cast({value} as text) as {name} from {outer}", columns | {name: TEXT}

    def lateral(self, depth):
        source, columns, qualified = self.source(depth)
        items, made = self.items(qualified, [TEXT], 1)
        return f"select * from {source}, {self.pick(('', 'lateral '))}(select {items})", columns | made

    def unnest(self, depth):
        source, columns, qualified = self.source(depth)
        array, name = self.fill("[{s}, {s}]", qualified), self.name()
        forms = (f"*, unnest({array}) as {name} from {source}", f"* from {source}, unnest({array}) as un ({name})")
        return f"select {self.pick(forms)}", columns | {name: TEXT}

    def cte(self, depth):
        (sql, columns), name = self.query(depth), self.name()
        renamed = {self.name(): kind for kind in columns.values()}
        items = self.items(renamed, list(renamed.values()), 1)[0]
        body = f"select * from {name} union all select {items} from {name}"
        return f"with {name} ({', '.join(renamed)}) as ({sql}) {body}", renamed

    def unpivot(self, depth):
        source, columns, _ = self.source(depth)
        items, made = self.items(columns, [NUMBER, TEXT, TEXT], 0)
        (kept, *texts), label, value = made, self.name(), self.name()
        clause = f"unpivot {self.pick(('', 'include nulls '))}({value} for {label} in ({', '.join(texts)}))"
        return f"select * from (select {items} from {source}) {clause}", {kept: NUMBER, label: TEXT, value: TEXT}

    def pivot(self, depth):
        source, columns, _ = self.source(depth)
        items, made = self.items(columns, [NUMBER, NUMBER, TEXT], 0)
        (kept, number, text), first, second = made, self.name(), self.name()
        clause = f"pivot ({self.pick(('max', 'count'))}({number}) for {text} in ('a' as {first}, 'b' as {second}))"
        return f"select * from (select {items} from {source}) {clause}", dict.fromkeys((kept, first, second), NUMBER)

    def struct(self, depth):
        source, columns, _ = self.source(depth)
        alias = source.rpartition(" ")[2]
        return f"select {self.pick(('r.*', 'unnest(r)'))} from (select {alias} as r from {source})", columns
