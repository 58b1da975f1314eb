"""`weir erase`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from dbt_weir.commands.console import complain, emit, painter
from dbt_weir.commands.options import output_options
from dbt_weir.commands.warehouse import Warehouse, warehouse_options
from dbt_weir.errors import InputError

if TYPE_CHECKING:
    from dbt_weir.project.model import Project

NOT_VERIFIED = 3
_SPELLINGS = click.Choice(["any", "exact"], case_sensitive=False)


# click's own complaint about a stray argument would quote it, and it may be an id.
@click.command(context_settings={"allow_extra_args": True})
@click.option("--subject", metavar="NAME", help="The kind of person, as the columns' `subject` names it.")
@click.option("--id", "typed", multiple=True, metavar="ID", help="A person's id. Repeat it for more.")
@click.option("--ids-from", "file", type=click.File("rb"), metavar="FILE", help="A list of ids; - is standard input.")
@click.option("--apply", is_flag=True, help="Carry out the plan, then verify it. This cannot be undone.")
@click.option("--spelling", type=_SPELLINGS, help="Whether an id's letter case and leading zeros count.")
@click.option("--allow-unmatched", is_flag=True, help="Record an id even if no row has it.")
@click.option(
    "--receipts", is_flag=True, help="List the receipts. Exits 3 if an erasure is unfinished or not verified."
)
@warehouse_options
@output_options()
def erase(
    warehouse: Warehouse,
    *,
    subject: str | None,
    typed: tuple[str, ...],
    file: BinaryIO | None,
    apply: bool,
    spelling: str | None,
    allow_unmatched: bool,
    receipts: bool,
    form: str,
    output: Path | None,
) -> int:
    """Erase people from every copy of their data, and keep them from coming back.

    Without --apply it shows the plan and changes nothing. Each run also covers all who were erased before, so one with
    no id resumes after a kill and removes what was delivered again. Exits 3 if anything is left.

    \b
    Examples:
      weir erase --subject customer --id 7
      weir erase --subject customer --ids-from requests.csv --apply
      weir erase --subject customer --apply
      weir erase --receipts
    """
    from msgspec.structs import asdict

    from dbt_weir.features.erase import ids
    from dbt_weir.features.erase.report import format_erasure
    from dbt_weir.features.erase.request import Request
    from dbt_weir.features.erase.run import Erasure
    from dbt_weir.reports.json import encode
    from dbt_weir.state.erasures.receipts import State
    from dbt_weir.state.erasures.suppression_list import Spelling
    from dbt_weir.warehouses.erasing import erasing_for

    if click.get_current_context().args:
        raise click.UsageError("Got a value with no flag. Give each id an --id of its own.")
    if receipts and (typed or file or apply):
        raise click.UsageError("--receipts only lists, and takes no id and no --apply.")
    if receipts:
        return _list_receipts(warehouse, subject, form, output)
    if subject is None:
        raise click.UsageError("Give --subject, such as `--subject customer`.")
    subject, given, text = subject.strip().lower(), ids.typed_ids(typed), ids.read_id_file(file) if file else None
    with _arguments_hidden(), warehouse.open() as dbt:
        from dbt_weir.features.erase.in_dbt.project import DbtSite

        erasing_for(dbt.project.adapter)
        keys = _declared_keys(dbt.project, subject)
        given += [] if text is None else ids.listed_ids(text, subject, keys)
        ids.check_count(given)
        how = Spelling(spelling.lower()) if spelling else None
        request = Request(subject=subject, ids=given, spelling=how, allow_unmatched=allow_unmatched)
        erasure = Erasure(DbtSite(dbt), request)
        receipt = erasure.apply(lambda warning: complain(warning, "warning")) if apply else erasure.plan()
    emit(encode(asdict(receipt)) if form == "json" else format_erasure(receipt, painter(output)), output)
    return NOT_VERIFIED if receipt.decision is State.NOT_VERIFIED else 0


@contextmanager
def _arguments_hidden() -> Iterator[None]:
    """dbt copies the process's arguments into its log and its artifacts, and shows them to macros."""
    given, sys.argv = sys.argv, ["weir", "erase"]
    try:
        yield
    finally:
        sys.argv = given


def _declared_keys(project: "Project", subject: str) -> set[str]:
    columns = [column for node in project.nodes.values() for column in node.columns if column.subject]
    if keys := {column.name for column in columns if column.subject == subject}:
        return keys
    known = ", ".join(sorted({column.subject or "" for column in columns}))
    fix = f"this project has: {known}" if known else "set `subject: customer` in the meta of the column that has the id"
    raise InputError("--subject", "names a subject that no column declares", fix)


def _list_receipts(warehouse: Warehouse, subject: str | None, form: str, output: Path | None) -> int:
    from dbt_weir.features.erase.report import format_receipts
    from dbt_weir.reports.json import encode
    from dbt_weir.state.erasures.receipts import open_erasures, read_receipts
    from dbt_weir.warehouses.erasing import erasing_for

    with warehouse.open() as dbt:
        from dbt_weir.state.erasures.suppression_list import erasure_store

        erasing_for(dbt.project.adapter)
        receipts = read_receipts(dbt.connection, erasure_store(dbt.config.credentials))
        if subject is not None:
            _declared_keys(dbt.project, subject.strip().lower())
            receipts = [receipt for receipt in receipts if receipt.subject == subject.strip().lower()]
    still_open = [receipt.id for receipt in open_erasures(receipts)]
    fields = {"decision": "not-verified" if still_open else "approved", "open": still_open, "receipts": receipts}
    emit(encode(fields) if form == "json" else format_receipts(receipts), output)
    return NOT_VERIFIED if still_open else 0
