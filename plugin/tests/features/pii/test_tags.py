import json
from textwrap import dedent

import pytest
import yaml

from builders import column, model, snapshot, source, write
from dbt_weir.cli.main import run

PEOPLE = source("people", {"id": "int", "email": column("text", pii="email"), "phone": column("text", pii="phone")})
PATCHED = {"patch_path": "shop://models/schema.yml"}
CONTACTS = model("m", "select id, email from $people", fields=PATCHED)


@pytest.fixture
def tag(tmp_path, monkeypatch, capsys):
    """Writes the tags twice, and gives the file and the first report."""
    monkeypatch.chdir(tmp_path)

    def call(text, *nodes, path="models/schema.yml", dbt="1.11.0"):
        manifest = write(tmp_path, PEOPLE, *(nodes or [CONTACTS]))
        manifest.write_text(manifest.read_text().replace('"adapter_type"', f'"dbt_version": "{dbt}", "adapter_type"'))
        if text is not None:
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_bytes(text.encode())
        results = []
        for _ in range(2):
            code = run(["pii", "--write-tags", "--format", "json"])
            report = json.loads(capsys.readouterr().out)
            assert code == (3 if report["left"] else 0)
            results.append(((tmp_path / path).read_bytes().decode() if (tmp_path / path).exists() else None, report))
        assert (results[1][0], results[1][1]["written"]) == (results[0][0], [])
        return results[0]

    return call


def sides(diff):
    """The text before and after, from one in which `+` starts each added line."""
    lines = dedent(diff).lstrip("\n").splitlines(keepends=True)
    return "".join(line[1:] for line in lines if line[0] != "+"), "".join(line[1:] or line for line in lines)


CASES = {
    "no meta": """
        .# Größe 🙂
        .models:
        .  - name: m   # the list
        .    columns:
        .      - name: EMAIL
        .        description: |
        .          Two
        .          lines
        +        config:
        +          meta:
        +            pii: email
        .
        .      # The key.
        .      - name: id
        """,
    "top-level meta, lists not indented": """
        .models:
        .- name: m
        .  columns:
        .  - name: email
        .    meta:
        .        owner: 'crm'  # for now
        +        pii: email
        .    tests: [unique]
        """,
    "empty meta under config": """
        .models:
        .  - name: m
        .    columns:
        .      - name: email
        .        config:
        .          meta:
        +            pii: email
        .          tags: a
        """,
    "no column": """
        .models:
        .- name: m
        .  columns:
        .  - name: id
        +  - name: email
        +    config:
        +      meta:
        +        pii: email
        .- name: other
        """,
    "no model": """
        .sources: []
        +models:
        +  - name: m
        +    columns:
        +      - name: email
        +        config:
        +          meta:
        +            pii: email
        """,
}


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), str.rstrip])
@pytest.mark.parametrize("case", CASES)
def test_only_the_tag_is_added(tag, case, saved):
    before, after = sides(CASES[case])
    assert tag(saved(before))[0] == saved(after)


def test_a_flow_entry_stays_on_its_line(tag):
    text = "models: [{name: m, columns: [{name: email, data_type: text%s}]}]\n"
    assert tag(text % "")[0] == text % ", config: {meta: {pii: email}}"


@pytest.mark.parametrize(
    ("dbt", "said"),
    [("1.11.0", {"config": {"meta": {"pii": ["email", "phone"]}}}), ("1.9.4", {"meta": {"pii": ["email", "phone"]}})],
)
def test_a_model_with_no_file_gets_one_that_its_dbt_reads(tag, dbt, said):
    text, _ = tag(None, model("m", "select md5(email || phone) as k from $people"), path="models/m.yml", dbt=dbt)
    assert yaml.safe_load(text)["models"] == [{"name": "m", "columns": [{"name": "k", **said}]}]


def test_a_snapshot_is_listed_under_snapshots(tag):
    text, _ = tag("# Later.\n", snapshot("s", "select id, email from $people", unique_key="id", fields=PATCHED))
    assert text.startswith("# Later.\nsnapshots:\n  - name: s\n")


def test_an_installed_package_is_left_alone(tag, tmp_path):
    _, report = tag(None, model("theirs", "select email from $people", package="vendor"))
    assert (report["written"], list(tmp_path.glob("dbt_packages"))) == ([], [])


@pytest.mark.parametrize(
    ("columns", "reason"),
    [("[{name: email, meta: {pii: false}}]", "not personal"), ("[&shared {name: email}]", "anchor")],
)
def test_what_cannot_be_tagged_is_named_and_the_rest_is_tagged(tag, columns, reason):
    other = "*shared" if reason == "anchor" else "{name: email}"
    before = f"models:\n- {{name: m, columns: {columns}}}\n- {{name: other, columns: [{other}]}}\n"
    text, report = tag(before, model("m", "select email, phone from $people", fields=PATCHED))
    assert [row["column"] for row in report["written"]] == ["phone"]
    assert [(row["column"], reason in row["reason"]) for row in report["left"]] == [("email", True)]
    assert yaml.safe_load(text)["models"][1] == yaml.safe_load(before)["models"][1]


def test_a_version_is_tagged_where_no_other_is_changed_by_it(tag):
    def version(number, sql):
        fields = {**PATCHED, "version": number, "unique_id": f"model.shop.m.v{number}"}
        return model("m", sql, columns=["both", "one"], fields=fields)

    before = "models:\n- {name: m, columns: [{name: both}, {name: one}], versions: [{v: 1}, {v: 2}]}\n"
    text, report = tag(
        before,
        version(1, 'select email as "both", id as one from $people'),
        version(2, 'select email as "both", phone as one, phone as own from $people'),
    )
    [entry] = yaml.safe_load(text)["models"]
    assert entry["columns"] == [{"name": "both", "config": {"meta": {"pii": "email"}}}, {"name": "one"}]
    assert entry["versions"] == [{"v": 1}, {"v": 2, "columns": [{"name": "own", "config": {"meta": {"pii": "phone"}}}]}]
    assert [row["column"] for row in report["left"]] == ["one"]


def test_a_broken_file_changes_none(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, PEOPLE, model("a", "select email from $people"), CONTACTS)
    (tmp_path / "models/schema.yml").write_text("models: [")
    assert run(["pii", "--write-tags"]) == 2
    assert "schema.yml: is not valid YAML" in capsys.readouterr().err
    assert not (tmp_path / "models/a.yml").exists()
