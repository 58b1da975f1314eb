"""Applies one SELECT's filters to its tables' scans. Those that remain unbounded are passed on to its readers."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace
from sqlglot import exp

from dbt_weir.sql.bound_types import is_wider
from dbt_weir.sql.bounds import FilterContext, Verdict, all_of, join_route, verdict
from dbt_weir.sql.joins import Equality, Joined
from dbt_weir.sql.pruning import Obstacle, Pruning, Quirk, Route, mildest, misplaced, too_early, worst
from dbt_weir.sql.scope import Scope, Slot, Source
from dbt_weir.sql.shapes import PartitionLink, Scan, Shape
from dbt_weir.sql.stars import Output
from dbt_weir.sql.steps import LinkedColumns, columns_in, is_column, link_of, locate, rules_for, with_obstacle
from dbt_weir.sql.trees import operands, own_nodes
from dbt_weir.sql.values import Flow

_SUBTOTALS = misplaced("the filter comes after grouping with subtotals")
_CAST = misplaced("a set operation casts it to a wider type", sure=False)
_WINDOW = misplaced("the filter comes after a window that is not partitioned by it")


def through_select(
    select: exp.Expr, scope: Scope, joined: Joined, outputs: Sequence[Output], recent: Sequence[Source]
) -> list[Scan]:
    """Return the scans that are still unbounded after this SELECT."""
    still_open = []
    equalities = _equalities(joined, scope) if any(source.shape.scans for source in scope.sources) else []
    for source in scope.sources:
        for scan in source.shape.scans:
            others = [other for other in recent if other is not source]
            linked, by_joins = _linked_columns(source, scan, joined, equalities, scope, others)
            found = all_of(
                [*by_joins, _verdict_of_filters(select, source, joined, FilterContext(linked, scope, others))]
            )
            if left := _after(scan, found, select, joined, scope):
                still_open.append(replace(left, links=tuple(_output_links(select, outputs, linked, scope))))
    return still_open


def _after(scan: Scan, found: Verdict, select: exp.Expr, joined: Joined, scope: Scope) -> Scan | None:
    """Return the scan after this SELECT's filters, or None if nothing later can undo its bound."""
    if found.bounded and not (found.since or found.late):
        return None
    scan = replace(scan, capped=scan.capped or found.capped)
    if not (scan.watermarked or (found.bounded and found.late)):
        early = too_early(found.since) if found.bounded else None
        return replace(scan, unprunable=mildest(early, scan.unprunable, found.unprunable))
    # A semi join may be planned below the watermark's join, and then hides the scan from it.
    obstacle = scope.dialect.pruning.obstacle(Quirk.LATE_SEMI_JOIN)
    if obstacle and _has_a_semi_join(joined, scope):
        return replace(scan, unprunable=obstacle, watermarked=False)
    # A reader's join cannot move below grouping or a window, and no reader's query inlines an incremental model.
    is_last = select.parent is None and scan.table == scope.context.this
    is_final = is_last or select.args.get("group") or scope.aggregates or scope.windows
    return replace(scan, unprunable=None, watermarked=True) if obstacle and not is_final else None


def _has_a_semi_join(joined: Joined, scope: Scope) -> bool:
    nodes = (node for each, _ in joined.filters for node in own_nodes(each))
    has_subquery = any(isinstance(node, exp.Exists | exp.Any | exp.All) or node.arg_key == "query" for node in nodes)
    return has_subquery or any(source.is_semi_joined for source in scope.sources)


def is_slice(scope: Scope, joined: Joined, recent: Sequence[Source]) -> bool:
    """Whether the joined rows do not grow with history: each table is recent, or is joined to one that is."""
    slices = {source for source in recent if not source.optional and not source.shape.single}
    if not slices:
        return False
    ties = [{left[0], right[0]} for left, right, _ in _equalities(joined, scope)]
    for _ in scope.sources:
        slices = slices.union(*(tie for tie in ties if tie & slices))
    # Only a stored table can add history. An UNNEST only expands the rows that are already there.
    return all(
        source in slices or source in recent or not (source.node or source.shape.scans) for source in scope.sources
    )


def blocked(scans: Iterable[Scan], reason: str) -> tuple[Scan, ...]:
    """Return the scans with an obstacle, so that no later filter can prune them."""
    return _behind(scans, misplaced(reason))


def shared(scans: Iterable[Scan], rules: Pruning) -> tuple[Scan, ...]:
    """Return the scans as seen through a CTE that is computed once for all of its readers."""

    def merged(link: PartitionLink) -> PartitionLink:
        indirect = rules.obstacle(Quirk.INDIRECT) if link.wrapped or link.indirect else None
        return replace(with_obstacle(link, indirect), indirect=True)

    scans = (replace(scan, links=tuple(map(merged, scan.links))) for scan in scans)
    return _behind(scans, rules.obstacle(Quirk.SHARED_CTE), rules.obstacle(Quirk.LATE_SHARED_CTE))


def combined(scans: Iterable[Scan], operation: exp.Expr, rules: Pruning) -> tuple[Scan, ...]:
    """Return the scans as seen through a set operation."""
    if not isinstance(operation, exp.Union):
        scans = (replace(scan, links=tuple(replace(c, indirect=True) for c in scan.links)) for scan in scans)
        return _behind(scans, rules.obstacle(Quirk.EXCEPT), rules.obstacle(Quirk.LATE_EXCEPT))
    return _behind(scans, None, rules.obstacle(Quirk.LATE_REGROUPED))


def widened(branches: Sequence[Shape]) -> list[Shape]:
    """Add an obstacle where a set operation casts one branch's date to another branch's timestamp."""
    if not any(branch.scans for branch in branches):
        return list(branches)
    kinds = [{value.type for value in column} for column in zip(*(branch.values for branch in branches), strict=False)]

    def cast(link: PartitionLink, branch: Shape) -> PartitionLink:
        others = kinds[link.index] if link.index < len(kinds) else ()
        return with_obstacle(link, _CAST if any(is_wider(k, branch.values[link.index].type) for k in others) else None)

    return [
        replace(branch, scans=tuple(replace(s, links=tuple(cast(c, branch) for c in s.links)) for s in branch.scans))
        for branch in branches
    ]


def _behind(scans: Iterable[Scan], obstacle: Obstacle | None, late: Obstacle | None = None) -> tuple[Scan, ...]:
    return tuple(replace(scan, links=tuple(with_obstacle(c, obstacle, late) for c in scan.links)) for scan in scans)


def _linked_columns(
    source: Source, scan: Scan, joined: Joined, equalities: Sequence[Equality], scope: Scope, recent: Sequence[Source]
) -> tuple[LinkedColumns, list[Verdict]]:
    """Return the columns that are linked to the partition column, and the verdicts of joins to recent tables."""
    obstacle = _in_the_joins(source, joined, scope.dialect.pruning)
    semi = any(other.is_semi_joined for other in scope.sources)
    is_plain = not _joins_tables(scope) or _has_plain_filters(joined, scope)
    late = None if is_plain else scope.dialect.pruning.obstacle(Quirk.LATE_JOIN)
    linked = {
        (source, link.index): replace(
            with_obstacle(link, obstacle, late), padded=link.padded or source.optional, indirect=link.indirect or semi
        )
        for link in scan.links
    }
    sides = [
        (ours, theirs, reaches)
        for left, right, reaches in equalities
        for ours, theirs in ((left, right), (right, left))
        # A later filter on the optional side of an outer join drops its padded rows, and so bounds the kept side too.
        if theirs[0] is not source and (ours[0] in reaches or theirs[0] in reaches or not reaches)
    ]
    by_joins = {}
    reached = 0
    while len(linked) > reached:
        scope.context.deadline.check()
        reached = len(linked)
        for ours, theirs, reaches in sides:
            if (link := linked.get(ours)) is None or link.minor:
                continue
            rules = rules_for(link, scope)
            if is_wider(_kind(theirs), _kind(ours)):
                link = with_obstacle(link, rules.obstacle(Quirk.LATE_OTHER_TYPE))
            if theirs[0] in recent and ours[0] in reaches:
                why = worst(link.blocked, link.late, rules.obstacle(join_route(theirs[0].shape)))
                by_joins[ours, theirs] = Verdict(why is None, why, late=True)
            is_anti = ours[0].is_semi_joined and theirs[0] not in reaches
            across = worst(rules.obstacle(Route.EQUALITY), rules.obstacle(Quirk.ANTI_JOIN) if is_anti else None)
            across = worst(across, rules.obstacle(Quirk.INDIRECT) if ours[0].is_semi_joined else None)
            other = with_obstacle(link, across, rules.obstacle(Quirk.LATE_EQUALITY))
            linked.setdefault(theirs, replace(other, padded=True, indirect=True))
    return linked, list(by_joins.values())


def _joins_tables(scope: Scope) -> bool:
    return sum(not source.shape.single for source in scope.sources) > 1


def _has_plain_filters(joined: Joined, scope: Scope) -> bool:
    """Whether each filter joins two columns or goes to one table's scan, so that none is left above the joins."""

    def is_plain(node: exp.Expr, reaches: list[Source]) -> bool:
        if isinstance(node, exp.EQ) and is_column(node.this) and is_column(node.expression):
            return True
        found = [locate(column, scope) for column in columns_in(node)]
        found = [each for each in found if not (each.source and each.source.shape.single)]
        if len(found) != 1 or (source := found[0].source) is None:
            return not found
        is_copy = all(edge.flow is Flow.DIRECT for edge in found[0].value.edges)
        test = node.this if isinstance(node, exp.Not) else node
        is_bare = any(map(is_column, (test, *test.iter_expressions())))
        return is_copy and is_bare and source in reaches and not (source.optional and reaches is scope.sources)

    return all(is_plain(node, reaches) for condition, reaches in joined.filters for node in operands(condition))


def _in_the_joins(source: Source, joined: Joined, rules: Pruning) -> Obstacle | None:
    """Return the obstacle that this SELECT's joins put between a filter and this table, if any."""
    if source in joined.unfilterable:
        return misplaced("an ASOF or positional join needs every row")
    if source in joined.fully_outer:
        if any(source in (left[0], right[0]) for left, right, _ in joined.using):
            return misplaced("a column of FULL JOIN ... USING is a coalesce of both sides", sure=False)
        return rules.obstacle(Quirk.FULL_JOIN)
    if any(source not in reaches and condition.find(exp.Query) for condition, reaches in joined.filters):
        return rules.obstacle(Quirk.SUBQUERY_IN_ON)
    return None


def _kind(slot: Slot) -> str | None:
    return slot[0].values[slot[1]].type


def _equalities(joined: Joined, scope: Scope) -> list[Equality]:
    found = list(joined.using)
    for condition, reaches in joined.filters:
        for node in operands(condition):
            if isinstance(node, exp.EQ) and (a := _slot(node.this, scope)) and (b := _slot(node.expression, scope)):
                found.append(Equality(a, b, reaches))
    return found


def _slot(node: exp.Expr, scope: Scope) -> Slot | None:
    found = locate(node, scope) if is_column(node) else None
    if found is None or found.source is None or found.position is None or found.source not in scope.sources:
        return None
    return found.source, found.position


def _verdict_of_filters(select: exp.Expr, source: Source, joined: Joined, context: FilterContext) -> Verdict:
    """Return the combined verdict of the ON, WHERE, HAVING and QUALIFY clauses."""
    parts = [verdict(condition, context) for condition, reaches in joined.filters if source in reaches]
    if having := select.args.get("having"):
        parts.append(verdict(having.this, _with_obstacle(context, _SUBTOTALS if has_subtotals(select) else None)))
    if qualify := select.args.get("qualify"):
        # Some optimizers push it below windows that are all partitioned by the column.
        apart = all(any(_slot(key, context.scope) in context.linked for key in keys) for keys in context.scope.windows)
        obstacle = misplaced("QUALIFY filters rows after they are read", sure=not apart)
        # QUALIFY mostly compares a window that is ordered by the column, which is no attempt to prune.
        plain = (condition for condition in operands(qualify.this) if not condition.find(exp.Window))
        parts += (verdict(condition, _with_obstacle(context, obstacle)) for condition in plain)
    return all_of(parts)


def _with_obstacle(context: FilterContext, obstacle: Obstacle | None) -> FilterContext:
    return context._replace(linked={slot: with_obstacle(link, obstacle) for slot, link in context.linked.items()})


def has_subtotals(select: exp.Expr) -> bool:
    group = select.args.get("group")
    return bool(group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets))


def _output_links(
    select: exp.Expr, outputs: Sequence[Output], linked: LinkedColumns, scope: Scope
) -> Iterable[PartitionLink]:
    """Yield a link for each output column that derives from the partition column."""
    distinct = select.args.get("distinct")
    on = distinct and distinct.args.get("on")
    partitions = [*scope.windows, *([on.expressions or [on]] if on else [])]
    regroups = distinct or partitions or select.args.get("group") or select.args.get("order")
    thins = scope.subqueries or any(source.is_semi_joined for source in scope.sources)
    rules = scope.dialect.pruning
    late = worst(
        rules.obstacle(Quirk.LATE_REGROUPED) if regroups or thins else None,
        rules.obstacle(Quirk.LATE_JOIN) if _joins_tables(scope) else None,
    )
    correlated = rules.obstacle(Quirk.CORRELATED) if scope.correlated else None
    for index, output in enumerate(outputs):
        if output.source and output.position is not None:
            link = linked.get((output.source, output.position))
        elif output.expression and not output.expression.find(exp.Window, exp.AggFunc):
            link = link_of(output.expression, linked, scope)
        else:
            link = None
        if link is None:
            continue
        if has_subtotals(select):
            link = with_obstacle(link, _SUBTOTALS)
        if not all(any(_keeps_apart(key, output, linked, scope) for key in keys) for keys in partitions):
            link = with_obstacle(link, _WINDOW)
        elif scope.windows:
            link = with_obstacle(link, rules_for(link, scope).obstacle(Quirk.WINDOW))
        yield replace(with_obstacle(link, correlated, late), index=index, nested=True)


def _keeps_apart(key: exp.Expr, output: Output, linked: LinkedColumns, scope: Scope) -> bool:
    """Whether rows that differ in this output never share a window that is partitioned by the key."""
    if not is_column(key):
        return key == output.expression
    found = locate(key, scope)
    if found.aliased is not None:
        return found.aliased is output.expression
    slot = _slot(key, scope)
    if output.source and output.position is not None:
        return slot == (output.source, output.position)
    return output.expression is not None and all(_slot(c, scope) == slot for c in columns_in(output.expression))
