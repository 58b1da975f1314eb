"""Has a microbatch model redo the batches that a rollback undid. dbt goes by the clock, and would pass them by."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from functools import partial
from typing import Any

from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import say
from dbt_weir.bridge.run_connections import committed
from dbt_weir.errors import InputError
from dbt_weir.features.releases.rollback import first_undone_batch
from dbt_weir.reports.terminal import safe
from dbt_weir.state.releases.history import read_history
from dbt_weir.state.store import store_of
from dbt_weir.warehouses.connection import QueryError


@contextmanager
def catching_up(survey: EvidenceCollector, runner: Any, model: Any) -> Iterator[None]:
    """Meanwhile the model's `lookback` reaches those batches. Event times that the user gives still take precedence."""
    since = _first_undone_batch(survey, model) if hasattr(runner, "get_batches") else None
    if since is None:
        yield
        return
    builder, lookback = runner.get_microbatch_builder(model), model.config.lookback
    batches = builder.build_batches(since.replace(tzinfo=timezone.utc), builder.build_end_time())
    model.config.lookback = max(lookback, len(batches) - 1)
    try:
        yield
    finally:
        model.config.lookback = lookback


def _first_undone_batch(survey: EvidenceCollector, model: Any) -> datetime | None:
    node = survey.project.nodes[model.unique_id]
    if not node.monitoring.keep_releases:
        return None
    read = partial(read_history, store=store_of(node, survey.project.adapter), model=node.id)
    try:
        return first_undone_batch(committed(survey.adapter, read))
    except (QueryError, InputError) as error:
        say(safe(f"{node.name} will not redo any batch that a rollback undid, as its history cannot be read: {error}"))
        return None
