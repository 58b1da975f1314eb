"""One club with every kind of copy, erased once."""

from types import SimpleNamespace

import pytest

from dbt_weir.state.store import table_prefix
from erasing import ID, MARKERS, OTHER, club, contents, erase, holders, left
from releasing import build, weir

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("erase_strategies")]

MORE = {
    "models/mailing_list.sql": """\
        {{ config(materialized='table', meta={'keep_releases': 3}) }}
        select string_agg(email, ',' order by email) as addresses from {{ ref('members') }}
    """,
    "models/member_file.sql": """\
        {{ config(materialized='external', location='members.parquet') }} select * from {{ ref('members') }}
    """,
    "models/opened_notes.sql": """\
        {{ config(materialized='table') }}
        select member_id, sealed || secret_key as note
        from {{ source('raw', 'notes') }} join {{ source('raw', 'member_keys') }} using (member_id)
    """,
    "models/unguarded.sql": """\
        {{ config(materialized='table', tags=['gated']) }} select * from {{ source('raw', 'members') }}
    """,
    "models/unguarded_list.sql": """\
        {{ config(materialized='table', tags=['gated']) }} select email from {{ source('raw', 'members') }}
    """,
    "snapshots/fee_history.sql": """\
        {% snapshot fee_history %}
        {{ config(unique_key='member_id', strategy='check', check_cols='all') }}
        select member_id, max(phone) as phone from {{ ref('fees') }} where member_id is not null group by 1
        {% endsnapshot %}
    """,
    "tests/addresses.sql": """\
        {{ config(severity='warn', store_failures=true) }} select upper(email) as shouted from {{ ref('members') }}
    """,
}
LEFTOVERS = f"""
create table members__dbt_backup as from members;
create table main_weir.{table_prefix("stage", "model.tiny.fees")}new as from fees;
insert into main_weir.rejected_rows values
    (1, 'model.tiny.members', 'r', 't', 0, '{{"unique_field": "{ID}"}}'),
    (1, 'model.tiny.members', 'r', 't', 1, '{{"unique_field": "{OTHER}"}}')
"""
REDELIVERY = f"""
insert into main_raw.members values ({ID}, 'zelda@qqmarker.example');
insert into main_raw.fees values (4, '0{ID}', 'Zelda Qqmarker', '555-qqmarker', 160)
"""


@pytest.fixture(scope="module")
def erased(tmp_path_factory):
    space = club(tmp_path_factory.mktemp("club"), MORE)
    build(space, "--select", "members")
    space.query(LEFTOVERS)
    before = contents(space)
    plan = erase(space, "--id", ID)
    planned = contents(space)
    done = erase(space, "--id", ID, "--apply")
    return SimpleNamespace(space=space, before=before, plan=plan, planned=planned, done=done, after=contents(space))


@pytest.fixture
def space(erased, tmp_path):
    return erased.space.copy(tmp_path / "club")


def test_the_plan_changes_nothing_and_says_what_the_erasure_does(erased):
    def actions(done):
        return [(step["name"], step["action"], step["rows"]) for step in done.json["steps"] if step["node"]]

    assert (erased.plan.code, erased.plan.json["decision"], left(erased.plan)) == (0, "planned", {})
    assert erased.planned == erased.before
    assert actions(erased.plan) == actions(erased.done)
    assert {("raw.fees", "pseudonymise", 2), ("mailing_list", "rebuild", None)} < set(actions(erased.plan))


def test_no_value_of_theirs_is_left_anywhere(erased):
    assert (erased.done.code, erased.done.json["decision"], left(erased.done)) == (0, "approved", {})
    assert {"'members.parquet'", "main_dbt_test__audit.addresses", "main.fee_history"} < holders(erased.before, MARKERS)
    assert holders(erased.after, MARKERS) == set()
    assert b"qqmarker" not in (erased.space.root / "warehouse.duckdb").read_bytes()
    # A shredded row stays, and one fee happens to have that number.
    stages = {name for name in erased.after if ".stage_fees" in name}
    assert holders(erased.after, [f"({ID},", f"'{ID}'", f" {ID}", f'"{ID}"']) == {
        *("main_raw.notes", "main_raw.fees", "main.fees"),
        *stages,
    }


def test_delete_takes_their_rows_and_no_others(erased):
    other = [(int(OTHER), "other@example.com")]
    kept = [name for name in erased.after if ".kept_members_" in name]
    assert len(kept) == 2
    for name in ("main_raw.members", "main.members", "main.members__dbt_backup", "'members.parquet'", *kept):
        assert erased.after[name] == other
    assert erased.after["main.mailing_list"] == [("other@example.com",)]
    assert erased.after["main_dbt_test__audit.addresses"] == [("OTHER@EXAMPLE.COM",)]
    assert [row[-1] for row in erased.after["main_weir.rejected_rows"]] == [f'{{"unique_field": "{OTHER}"}}']


def test_pseudonymise_keeps_the_rows_under_one_pseudonym(erased):
    pseudonym = erased.after["main_raw.fees"][0][1]
    assert int(pseudonym) < 0
    assert erased.after["main_raw.fees"] == [
        (1, pseudonym, f"erased{pseudonym}", None, 10),
        (2, pseudonym, f"erased{pseudonym}", None, 20),
        *erased.before["main_raw.fees"][2:],
    ]
    theirs = [(1, int(pseudonym), None, 10), (2, int(pseudonym), None, 20)]
    assert erased.after["main.fees"] == [*theirs, *erased.before["main.fees"][2:]]
    (was, other), (now, same) = erased.before["main.fee_history"], erased.after["main.fee_history"]
    assert (now[:2], same) == ((int(pseudonym), None), other)
    assert now[2] not in (was[2], None)


def test_shred_destroys_the_key_and_what_was_decrypted_with_it(erased):
    assert erased.after["main_raw.notes"] == erased.before["main_raw.notes"]
    assert erased.after["main_raw.member_keys"] == [(int(OTHER), "key-2")]
    assert [note for _, note in erased.after["main.opened_notes"]] == ["sealed-2key-2"]


def test_a_redelivery_is_kept_out_and_the_next_run_removes_it(erased, space):
    space.query(REDELIVERY)
    # The view was created before there was a record.
    assert holders(contents(space), MARKERS) == {"main_raw.members", "main_raw.fees"}

    build(space, "--full-refresh")

    assert holders(contents(space), MARKERS) == {"main_raw.members", "main_raw.fees"}
    assert space.query("select count(distinct member_id), sum(amount) from fees where member_id < 0") == [(1, 190)]

    again = erase(space, "--apply")

    assert (again.code, left(again)) == (0, {})
    assert holders(contents(space), MARKERS) == set()
    assert contents(space)["main_weir.erased_subjects"] == erased.after["main_weir.erased_subjects"]


def test_a_rollback_restores_the_release_without_them_unless_it_was_edited(space):
    done = weir(space, "rollback", "members", "--to", "1", "--format", "json")

    assert done.json["rows"] == 1
    assert holders(contents(space), MARKERS) == set()
    assert weir(space, "rollback", "mailing_list", "--to", "1").code == 2
    for name in (name for name in contents(space) if ".kept_members_" in name):
        space.query(f"delete from {name}")
    assert weir(space, "rollback", "members", "--to", "2").code == 2
    assert space.query("select count(*) from members") == [(1,)]


def test_a_suppression_list_without_its_key_stops_both_the_gate_and_the_command(space):
    space.query("delete from main_weir.erasure_key")

    for model in ("members", "fees"):
        run = space.dbt("run", "--select", model)
        assert (run.statuses[model], "erasure_key" in run.messages[model]) == ("error", True)
    refused = erase(space, "--apply")
    assert (refused.code, "erasure_key" in refused.err) == (2, True)


def test_the_macros_leave_lineage_whole_even_in_a_bare_manifest(space):
    assert space.dbt("compile").success
    assert "erased_subjects" in (space.root / "target/compiled/tiny/models/fees.sql").read_text()
    (space.root / "target/weir.json").unlink()

    findings = weir(space, "audit", "--checks", "lineage", "--select", "stg_members", "--format", "json")

    assert findings.json["findings"] == []
    assert space.dbt("compile", "--no-introspect", "--select", "stg_members").success
