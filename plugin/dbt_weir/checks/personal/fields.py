"""The nested fields of a table's structs, as YAML and BigQuery's catalog list them: `contact.email`."""

from dbt_weir.analysis.facts import Model


def unanswered_fields(model: Model) -> dict[str, str]:
    """Return the struct of each field that has not said whether it is personal, by the field's name as written."""
    node, columns = model.node, model.columns
    listed = (*(column.name for column in node.columns), *(name for name, _ in node.described or ()))
    names = {name.lower(): name for name in listed if "." in name and name.lower() not in columns.index}
    if not names:
        return {}
    marks = model.facts.marks.of(node.id)
    answered = {".".join((struct, *mark.path)) for struct, each in marks.items() for mark in each}
    answered.update(column.name.lower() for column in node.columns if column.not_pii or column.declassify)
    # A struct inside a struct is judged by its own fields.
    outer = {key.rpartition(".")[0] for key in names}
    return {
        name: key.partition(".")[0]
        for key, name in names.items()
        if columns.has(key) and key not in outer and answered.isdisjoint(_with_its_structs(key))
    }


def _with_its_structs(key: str) -> list[str]:
    return [key[:end] for end, character in enumerate(f"{key}.") if character == "."]
