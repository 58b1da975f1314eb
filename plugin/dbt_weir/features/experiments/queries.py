"""The SQL of a memo. Each query returns counts and moments by variant, and never a unit or a value of the user's."""

from collections.abc import Sequence

from dbt_weir.errors import InputError
from dbt_weir.project.experiments.declared import Aggregation, Experiment, Total
from dbt_weir.project.model import Project
from dbt_weir.warehouses.registry import engine_for
from dbt_weir.warehouses.relation import Relation

UNKNOWN = -1


class Queries:
    """The queries identify a variant by its position in the allocation, or as UNKNOWN."""

    def __init__(self, project: Project, experiment: Experiment) -> None:
        self._project, self._experiment = project, experiment
        self._engine = engine_for(project.adapter)
        events = project.nodes[experiment.events or ""]
        if not events.taxonomy or not events.taxonomy.time_column:
            raise InputError(events.name, "does not say when an event happened", "set `event_time_column` in its meta")
        if events.materialized == "ephemeral":
            raise InputError(events.name, "is ephemeral, so its events cannot be queried", "make it a view")
        self._events, self._taxonomy = Relation.parse(events.relations[0]), events.taxonomy

    def _exposures(self) -> str:
        experiment = self._experiment
        names = map(self._engine.literal, experiment.allocation)
        positions = " ".join(f"when {name} then {position}" for position, name in enumerate(names))
        return f"""
            select
                {experiment.unit} as weir_unit,
                case cast({experiment.variant_column} as {self._engine.type_name("text")})
                    {positions} else {UNKNOWN} end as weir_variant,
                {self._taxonomy.time_column} as weir_at
            from {self._events}
            where {self._taxonomy.name_column} = {self._engine.literal(experiment.exposure_event or "")}
                and {_enclosed(experiment.exposure_filter or "true")}
        """

    def _window_end(self, start: str) -> str | None:
        days = self._experiment.window_days
        return f"{start} + {self._engine.days(days)}" if days else None

    def unit_counts(self) -> str:
        """Count each variant's units: all, the usable ones, those still in their window, and rows with no unit."""
        end = self._window_end("weir_at")
        newest = f"(select max({self._taxonomy.time_column}) from {self._events})"
        return f"""
            with weir_pairs as (
                select weir_unit, weir_variant, min(weir_at) as weir_at, count(*) as weir_rows
                from ({self._exposures()}) as weir_exposures
                group by 1, 2
            ),
            weir_marked as (
                select *, count(*) over (partition by weir_unit) = 1 and weir_at is not null as is_usable,
                    {f"{end} > {newest}" if end else "false"} as is_open
                from weir_pairs
            )
            select
                weir_variant,
                count(weir_unit),
                count(case when is_usable then weir_unit end),
                count(case when is_usable and is_open then weir_unit end),
                sum(case when weir_unit is null then weir_rows else 0 end)
            from weir_marked
            group by 1
        """

    def overlap(self, other: "Queries") -> str:
        return f"""
            select count(distinct weir_unit) from ({self._exposures()}) as ours
            where weir_unit in (select weir_unit from ({other._exposures()}) as theirs)
        """

    def times_of_day(self, total: Total | None = None) -> str:
        """The query gives a row if any outcome of `total` has a time of day, or with no `total`, if any event does."""
        time, relation = (total.time, self._relation(total)) if total else (self._taxonomy.time_column, self._events)
        return f"select 1 from {relation} where {_enclosed(time)} <> cast({_enclosed(time)} as date) limit 1"

    def _relation(self, total: Total) -> Relation:
        return Relation.parse(self._project.nodes[total.node].relations[0])

    def moments(self, totals: Sequence[Total], by_day: Sequence[bool]) -> str:
        """Select each variant's Sample, its units whose x is not 0 or 1, and the outcomes used and left out."""
        x = self._per_unit(totals[0], by_day[0])
        source = f"select *, cast(1 as {self._engine.type_name('double')}) as y from ({x}) as weir_x"
        if len(totals) == 2:
            source = f"""
                select a.weir_variant, a.x, b.x as y,
                    greatest(a.used, b.used) as used, greatest(a.early, b.early) as early
                from ({x}) as a inner join ({self._per_unit(totals[1], by_day[1])}) as b on a.weir_unit = b.weir_unit
            """
        return f"""
            with weir_units as (
                select weir_unit, min(weir_variant) as weir_variant, min(weir_at) as weir_at
                from ({self._exposures()}) as weir_exposures
                group by 1
                having count(distinct weir_variant) = 1 and min(weir_at) is not null
            )
            select
                weir_variant, count(*), avg(x), var_samp(x), avg(y), var_samp(y), covar_samp(x, y),
                count(case when x not in (0, 1) then 1 end), sum(used), sum(early)
            from ({source}) as weir_values
            group by 1
        """

    def _per_unit(self, total: Total, by_day: bool) -> str:
        start = "cast(u.weir_at as date)" if by_day else "u.weir_at"
        end = self._window_end(start)
        counts = f"o.weir_at >= {start}" + (f" and o.weir_at < {end}" if end else "")
        value = f"case when {counts} then o.weir_value end"
        aggregate = {
            Aggregation.COUNT: f"count({value})",
            Aggregation.COUNT_DISTINCT: f"count(distinct {value})",
        }.get(total.aggregation, f"sum({value})")
        time, measured = _enclosed(total.time), _enclosed(total.value)
        if total.aggregation is Aggregation.SUM_BOOLEAN:
            measured = f"case when {measured} then 1 else 0 end"
        return f"""
            select
                u.weir_unit,
                u.weir_variant,
                cast(coalesce({aggregate}, 0) as {self._engine.type_name("double")}) as x,
                count({value}) as used,
                count(case when o.weir_at is null or o.weir_at < {start} then o.weir_value end) as early
            from weir_units as u
            left join (
                select
                    {_enclosed(total.unit)} as weir_unit,
                    {f"cast({time} as date)" if by_day else time} as weir_at,
                    {measured} as weir_value
                from {self._relation(total)}
                where {" and ".join(map(_enclosed, total.filters)) or "true"}
            ) as o on u.weir_unit = o.weir_unit
            group by 1, 2
        """


def _enclosed(sql: str | None) -> str:
    """Put the user's SQL in brackets. It may end in a comment, so the closing one goes on a new line."""
    return f"({sql}\n)"
