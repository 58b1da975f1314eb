"""What `weir pii --write-tags` did."""

from typing import NamedTuple

from dbt_weir.project.model import Node
from dbt_weir.reports.json import encode
from dbt_weir.reports.terminal import Paint, count, plain, table


class Tag(NamedTuple):
    node: Node
    column: str
    # As it is written: true, a class, or a list of classes.
    value: bool | str | list[str]

    @property
    def label(self) -> str:
        return f"{self.node.name}.{self.column}"


class Tagging(NamedTuple):
    # Each tag that was written, with its file.
    written: list[tuple[Tag, str]]
    # Each tag that could not be written, with the reason.
    left: list[tuple[Tag, str]]


def tags_json(tagging: Tagging) -> bytes:
    written = [{"node": t.node.id, "column": t.column, "pii": t.value, "path": path} for t, path in tagging.written]
    left = [{"node": tag.node.id, "column": tag.column, "reason": reason} for tag, reason in tagging.left]
    return encode({"written": written, "left": left})


def format_tags(tagging: Tagging, *, paint: Paint = plain) -> str:
    lines = table([(tag.label, f"pii: {shown(tag)}", path) for tag, path in tagging.written])
    if lines:
        files = count(len({path for _, path in tagging.written}), "file")
        lines.append(f"Wrote {count(len(tagging.written), 'tag')} in {files}. Review them, then run `dbt compile`.")
    if tagging.left:
        lines += [paint("Not tagged:", "unverified"), *table([(tag.label, why) for tag, why in tagging.left], "  ")]
    return "\n".join(lines) or "No inherited tag is missing from the project's own models, so nothing was changed."


def shown(tag: Tag) -> str:
    return f"[{', '.join(tag.value)}]" if isinstance(tag.value, list) else str(tag.value).lower()
