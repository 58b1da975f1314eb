"""An experiment's decision memo, as text and as Markdown. Both say the same, from one list of sections."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dbt_weir.features.experiments.result import CONFIDENCE, Effect, Measure, Memo, Readout, Result, Verdict
from dbt_weir.reports import markdown
from dbt_weir.reports.terminal import safe, table

_METHODS = {
    Measure.PROPORTION: "A share of the exposed units, with Newcombe's interval.",
    Measure.MEAN: "A mean per exposed unit, with Welch's interval.",
    Measure.RATIO: "A ratio of two totals, with the delta method's interval over units.",
}


class _Section(NamedTuple):
    title: str
    sentences: Sequence[str]
    # The first is the heading.
    rows: Sequence[Sequence[str]] = ()


def memo_text(memo: Memo) -> str:
    parts = []
    for section in _sections(memo):
        sentences = (f"  {safe(sentence)}" for sentence in section.sentences)
        parts.append("\n".join([safe(section.title), *table(section.rows, "  "), *sentences]))
    return "\n\n".join(parts)


def memo_markdown(memo: Memo) -> str:
    parts: list[str] = []
    for section in _sections(memo):
        parts.append(f"{'##' if parts else '#'} {markdown.escape(section.title)}")
        if section.rows:
            parts.append(markdown.table(section.rows))
        parts.append("\n".join(f"- {markdown.escape(sentence)}" for sentence in section.sentences))
    return "\n\n".join(parts)


def _sections(memo: Memo) -> Iterator[_Section]:
    about = [f"Question: {memo.description}"] if memo.description else []
    about += [
        f"Decision owner: {memo.owner or 'none is declared'}",
        f"Dashboard: {memo.dashboard or 'none is declared'}",
    ]
    yield _Section(f"Experiment {memo.experiment}", [*about, *_summary(memo)])
    yield _sample_ratio(memo)
    if memo.readout is not Readout.WITHHELD:
        yield from (_metric(memo, result) for result in memo.metrics)
        yield _Section("Method", list(_method(memo)))
        yield _Section("Caveats", memo.caveats)


def _summary(memo: Memo) -> Iterator[str]:
    if memo.readout is Readout.WITHHELD:
        yield "No readout: the sample ratio fails, so any effect may come from who was counted."
        yield "Find where units are lost or misassigned, and fix the data or run the experiment again."
        return
    for variant in memo.sample_ratio.variants[1:]:
        verdicts = []
        for result in memo.metrics:
            found = (effect.verdict.value for effect in result.effects if effect.variant == variant.name)
            verdicts.append(f"{result.role} {result.metric} {next(found, 'not computed')}")
        yield f"Result for {variant.name}: {', '.join(verdicts)}."


def _sample_ratio(memo: Memo) -> _Section:
    ratio = memo.sample_ratio
    total = sum(variant.units for variant in ratio.variants)
    rows = [
        [each.name, f"{each.units:,}", f"{each.units / (total or 1):.2%}", f"{each.share:.2%}"]
        for each in ratio.variants
    ]
    sentences = [f"Fails: {fault}." for fault in ratio.faults]
    if ratio.p_value is not None:
        sentences.append(f"The chi-square test gives p = {ratio.p_value:.2g}, and fails below {ratio.alpha:g}.")
    title = f"Sample ratio: {'fail' if ratio.faults else 'pass'}"
    return _Section(title, sentences, [["variant", "units", "share", "allocated"], *rows])


def _metric(memo: Memo, result: Result) -> _Section:
    title = f"{result.role.capitalize()} metric: {result.metric}{' (north star)' if result.north_star else ''}"
    sentences = [_METHODS[result.measure]] if result.measure and result.effects else []
    limits = [
        (direction, limit)
        for direction, limit in (("drop", result.max_drop), ("rise", result.max_rise))
        if limit is not None
    ]
    sentences += [f"It may {direction} by at most {_amount(result, limit)}." for direction, limit in limits]
    if result.role == "guardrail" and not limits:
        sentences.append("No limit is declared, so it cannot be said to have held.")
    elif limits and any(effect.verdict is Verdict.INCONCLUSIVE for effect in result.effects):
        sentences.append("An interval that spans the limit does not show that the guardrail held.")
    if result.not_computed:
        sentences.append(f"Not computed: {result.not_computed}.")
    heading = ["variant", "value", "control's value", "difference", f"{_percent(memo.confidence)} interval", "verdict"]
    rows = [_row(result, effect) for effect in result.effects]
    return _Section(title, sentences, [heading, *rows] if rows else ())


def _row(result: Result, effect: Effect) -> list[str]:
    pair = (effect.value, effect.control_value)
    shown = [f"{_figure(100 * value)}%" if result.measure is Measure.PROPORTION else _figure(value) for value in pair]
    interval = f"{_amount(result, effect.low, '+', unit=False)} to {_amount(result, effect.high, '+')}"
    return [effect.variant, *shown, _amount(result, effect.difference, "+"), interval, effect.verdict.value]


def _amount(result: Result, difference: float, sign: str = "", unit: bool = True) -> str:
    if result.measure is Measure.PROPORTION:
        return _figure(100 * difference, sign) + " points" * unit
    return _figure(difference, sign)


def _figure(value: float, sign: str = "") -> str:
    return f"{value:{sign},.2f}" if abs(value) >= 1 else f"{value:{sign}.3g}"


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def _method(memo: Memo) -> Iterator[str]:
    window = f"for {memo.outcome_window_days} days from" if memo.outcome_window_days else "from"
    yield f"Each {memo.unit} is one observation, and its outcomes count {window} its first exposure."
    comparisons = len(memo.sample_ratio.variants) - 1
    if comparisons > 1:
        yield (
            f"{comparisons} variants are compared with {memo.control}, so each interval is at "
            f"{_percent(memo.confidence)} (Bonferroni), and a metric's hold together at {_percent(CONFIDENCE)}."
        )
    else:
        yield f"One variant is compared with {memo.control}."
    if len(memo.metrics) > 1:
        yield "No correction is made for the number of metrics: only the primary one decides."
