import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from audited import node
from dbt_weir.checks.locate import Place, locate
from dbt_weir.checks.outline import outline
from dbt_weir.checks.rule import Problem
from dbt_weir.project.model import Kind

SQL = """\
-- email, as the customer typed it
with people as (select email, '--' as dash from raw.people)
{# as email
#} /* raw.events */
select
    lower(people.email) as "Email",
    email_domain,
    phone
from people join raw.events using (phone) where email is not null"""

YAML = """\
# - name: orders
exposures:
  - name: orders
models:
- name: customers
  description: |
    - name: orders
  columns:
    - name: orders
    - name: email
- config:
    meta:
      owner:
        name: finance
      # scan_budget: 2 GB
      scan_budget: 1 GB
  name: "orders"  # the fact
  columns:
    - {name: id, data_type: integer}

    - name: Email
      description: Not for scan_budget or pii.
      meta:
        pii: email
sources:
  - name: crm
    tables:
      - name: people
  - name: raw
    tables:
      - name: people
        columns:
          - name: email
"""


def place(root, subject, **problem):
    return locate(root, subject, Problem("is wrong", "put it right", **problem))


def save(root, path, text, encoding="utf-8", newline="\n"):
    (root / path).parent.mkdir(exist_ok=True)
    (root / path).write_text(text, encoding=encoding, newline=newline)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("problem", "line"),
    [
        ({"column": "EMAIL"}, 6),
        ({"column": "phone"}, 8),
        ({"column": "dash"}, 2),
        ({"near": ("absent", "raw.events"), "column": "email"}, 9),
        ({"column": "domain"}, None),
        ({"column": "*"}, None),
        ({}, None),
    ],
)
def test_lines_of_sql(problem, line, newline):
    found = place(None, node(raw_code=SQL.replace("\n", newline)), **problem)
    assert found == Place("models/orders.sql", line, line and SQL.splitlines()[line - 1])


@pytest.mark.parametrize("table", ["{{ ref('events') }}", "{{ source('raw', 'events') }}", '"raw"."events"'])
def test_a_table_is_found_where_it_is_read(table):
    sql = f"{{% set names = columns(ref('events')) %}}\nwith events as (\n select * from {table})"
    assert place(None, node(raw_code=sql), near=("events",)).line == 3


@pytest.mark.parametrize(
    ("sql", "line"),
    [
        ("select\n p.email\nfrom p\ngroup by id, email", 2),
        ("select id\n , lower(mail) email\nfrom p\nwhere a = email", 2),
        ("with a as (select id, email from p)\nselect * from a", 1),
        ("select p.*,\n concat('-', p.email, '-') as label from p", None),
    ],
)
def test_a_column_is_found_only_where_it_is_selected(sql, line):
    assert place(None, node(raw_code=sql), column="email").line == line


def test_the_blank_lines_that_dbt_drops_are_counted(tmp_path):
    save(tmp_path, "models/orders.sql", f"\n\n{SQL}\n", newline="\r\n")
    assert place(tmp_path, node(raw_code=SQL), column="phone").line == 10


def test_a_snapshot_has_a_line_only_if_its_file_is_at_hand(tmp_path):
    snapshot = node(kind=Kind.SNAPSHOT, raw_code="\nselect phone\n")
    assert place(tmp_path, snapshot, column="phone") == Place("models/orders.sql")
    save(tmp_path, "models/orders.sql", "-- history\n{% snapshot orders %}\nselect phone\n{% endsnapshot %}")
    assert place(tmp_path, snapshot, column="phone").line == 3


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
@pytest.mark.parametrize(
    ("name", "kind", "problem", "line"),
    [
        ("orders", Kind.MODEL, {}, 17),
        ("orders.v2", Kind.MODEL, {}, 17),
        ("orders", Kind.MODEL, {"near": ("scan_budget",)}, 16),
        ("orders", Kind.MODEL, {"column": "id"}, 19),
        ("orders", Kind.MODEL, {"column": "email"}, 21),
        ("orders", Kind.MODEL, {"column": "email", "near": ("pii",)}, 24),
        ("orders", Kind.MODEL, {"column": "undocumented"}, 17),
        ("customers", Kind.MODEL, {"near": ("scan_budget",)}, 5),
        ("raw.people", Kind.SOURCE, {"column": "email"}, 33),
        ("crm.people", Kind.SOURCE, {"column": "email"}, 28),
        ("finance", Kind.MODEL, {}, None),
    ],
)
def test_lines_of_yaml(tmp_path, encoding, newline, name, kind, problem, line):
    save(tmp_path, "models/schema.yml", YAML, encoding, newline)
    found = place(tmp_path, node(name, kind, yaml_path="models/schema.yml"), in_yaml=True, **problem)
    assert found == Place("models/schema.yml", line, line and YAML.splitlines()[line - 1])


def test_a_setting_made_in_config_is_found_in_the_sql():
    model = node(yaml_path="models/schema.yml", raw_code="{{ config(\n  meta={'scan_budget': '1 GB'}) }}")
    found = place(None, model, in_yaml=True, near=("scan_budget",))
    assert (found.path, found.line) == ("models/orders.sql", 2)


def test_a_seeds_rows_are_never_quoted(tmp_path):
    save(tmp_path, "seeds/people.csv", "email\nemail@example.com\n")
    assert place(tmp_path, node("people", Kind.SEED, path="seeds/people.csv"), column="email") == Place(
        "seeds/people.csv"
    )


names = st.lists(st.sampled_from(["a", "b", "name", "columns", "on", "1", "x y"]), unique=True, max_size=3)
prose = st.sampled_from(["", "- name: a\n- name: b\n", "name: b # no " * 20, "it's"])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(names, names, prose, st.booleans(), st.sampled_from([2, 4]))
def test_the_outline_agrees_with_a_yaml_parser(models, columns, description, sort_keys, indent):
    def entry(name, **more):
        return {"name": name, "description": description, "meta": {"name": "b"}, **more}

    document = {"models": [entry(model, columns=[entry(column) for column in columns]) for model in models]}
    text = yaml.safe_dump(document, sort_keys=sort_keys, indent=indent)

    def field(mapping, key):
        return next(value for name, value in mapping.value if name.value == key)

    def parsed(mapping, section):
        return {field(item, "name").value: item for item in field(mapping, section).value}

    root = outline(text).root
    assert len(root.children) == len(models)
    for name, model in parsed(yaml.compose(text), "models").items():
        assert root.child("models", name).name_line == field(model, "name").start_mark.line
        found = {key[1]: child.name_line for key, child in root.child("models", name).children.items()}
        assert found == {key: field(item, "name").start_mark.line for key, item in parsed(model, "columns").items()}


@pytest.mark.parametrize("tail", ["group by\n  id,\n  email", "order by id,\n  email", "where f(\n  id,\n  email\n)"])
def test_a_column_is_found_in_the_select_list_and_not_in_a_later_one(tail):
    subject = node("m", raw_code=f"select\n  max(id),\n  email\nfrom people\n{tail}")
    assert place(None, subject, column="email").line == 3
