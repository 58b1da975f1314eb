"""What only PostgreSQL has: views that go with their parents, privileges, and functions in hooks."""

from types import SimpleNamespace

import pytest

from dbt_weir.state.releases.records import current
from engines import site
from gated import NOT_NEGATIVE, guarded, model

pytestmark = pytest.mark.postgres

ROWS = "select 1 as amount union all select {{ var('amount') }}"
# Any role will do, and this one is in every cluster.
READER = "pg_monitor"
FILES = {
    "models/base.sql": model("materialized='table', tags='ungated'", "select {{ var('base') }} as amount"),
    "models/step.sql": model("tags='ungated'", "select amount from {{ ref('base') }}"),
    "models/shown.sql": model(
        f"grants={{'select': ['{READER}']}}, persist_docs={{'relation': true}}",
        "select amount * {{ var('amount') }} as amount from {{ ref('step') }}",
    ),
    "models/above.sql": "select amount from {{ ref('shown') }}",
    "models/kept.sql": model("materialized='table', meta={'keep_releases': var('keep', 2)}", "select 1 as n"),
    "models/tidied.sql": model("materialized='table', post_hook=\"call tidy('{{ this }}')\"", ROWS),
    "models/shipped.sql": model("materialized='table', post_hook=\"select ship('{{ this }}')\"", ROWS),
    "models/schema.yml": "models:\n"
    + guarded(["tidied", "shipped"])
    + "  - {name: shown, description: For finance., data_tests: [not_negative]}\n",
    "macros/mine.sql": NOT_NEGATIVE,
}
SETUP = f"""
alter default privileges grant select on tables to {READER};
create procedure tidy(t text) language plpgsql as $$ begin execute 'delete from ' || t || ' where amount < 0'; end $$;
create function ship(t text) returns void language plpgsql as $$
begin execute format('copy %s to %L', t, current_setting('data_directory') || '/' || current_database()); end $$
"""


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    with site("postgres", tmp_path_factory.mktemp("postgres") / "tiny", FILES) as shop:
        shop.query(SETUP)
        good = shop.dbt("build", base=5, amount=2)
        assert good.success, good.log
        yield SimpleNamespace(shop=shop, run=shop.dbt("build", base=7, amount=-1), seen=shop.contents())


def may_read(shop, relation):
    return shop.query(f"select has_table_privilege('{READER}', '{relation}', 'select')")[0][0]


def test_a_rejected_view_keeps_its_query_its_grants_and_its_readers(story):
    assert (story.run.statuses["shown"], story.run.statuses["above"]) == ("error", "skipped")
    assert story.seen["shown"] == story.seen["above"] == [(14,)]
    assert may_read(story.shop, "shown")
    assert story.shop.query("select obj_description('shown'::regclass)") == [("For finance.",)]


def test_a_function_that_exports_waits_for_the_tests_and_one_that_cleans_does_not(story):
    assert (story.run.statuses["shipped"], story.run.statuses["tidied"]) == ("error", "success")
    assert story.shop.query("select pg_read_file(current_database())") == [("1\n2\n",)]


def test_a_kept_copy_is_not_readable_by_default_privileges_and_goes_with_its_setting(story):
    shop = story.shop
    assert not may_read(shop, f"public_weir.{current(shop.history('kept')).kept}")
    assert shop.dbt("run", "--select", "kept", base=7, amount=2, keep=0).success
    assert shop.copies() == set()


def test_a_view_that_the_run_does_not_select_outlasts_its_parent(story):
    assert story.shop.dbt("run", "--select", "base", base=7, amount=2).success
    assert story.shop.query("select amount from above") == [(14,)]
