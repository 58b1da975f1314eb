"""Names and text in standard SQL, as DuckDB and Trino read it. sql/quoting.py writes them for any dialect."""


def quoted(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
