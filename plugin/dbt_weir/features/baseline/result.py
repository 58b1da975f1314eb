"""What `weir baseline` did."""

from pathlib import Path

from msgspec import Struct

from dbt_weir.checks.findings import Finding


class Update(Struct, frozen=True):
    path: Path
    written: tuple[Path, ...]
    added: int
    removed: int
    # The entries of an older file that now say how far their findings go.
    measured: int
    total: int
    # The findings that still block approval.
    left: tuple[Finding, ...]
