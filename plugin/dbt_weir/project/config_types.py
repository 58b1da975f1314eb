"""Checks the types of dbt's own settings in a node's `config`. A damaged one, read as absent, could hide a fault."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from dbt_weir.errors import InputError
from dbt_weir.project.artifacts import WRITE_MANIFEST, RawNode


class _Contract(Struct, gc=False):
    enforced: bool | None = None


class _Config(Struct, gc=False):
    grants: dict[Any, Any] | None = None
    enabled: bool | None = None
    meta: dict[Any, Any] | None = None
    tags: tuple[str, ...] | str | None = None


class _Age(Struct, gc=False):
    count: Annotated[int, Meta(ge=-(10**8), le=10**8)] | None = None
    period: Literal["minute", "hour", "day"] | None = None


class _Freshness(Struct, gc=False):
    warn_after: _Age | None = None
    error_after: _Age | None = None


class _SourceConfig(_Config, gc=False):
    freshness: _Freshness | None = None


class _ModelConfig(_Config, gc=False):
    materialized: str | None = None
    access: Literal["private", "protected", "public"] | None = None
    group: str | None = None
    contract: _Contract | None = None
    incremental_strategy: str | None = None
    unique_key: tuple[str, ...] | str | None = None


_SHAPES: dict[str, type[_Config]] = {"model": _ModelConfig, "source": _SourceConfig}


def check_config(node_id: str, raw: RawNode, subject: object) -> None:
    try:
        msgspec.convert(raw.config or {}, _SHAPES.get(node_id.partition(".")[0], _Config))
        if raw.freshness is not None and node_id.startswith("source."):
            msgspec.convert({"freshness": raw.freshness}, _SourceConfig)
    except msgspec.ValidationError as error:
        raise InputError(subject, f"the config of {node_id} is not as dbt writes it: {error}", WRITE_MANIFEST) from None
