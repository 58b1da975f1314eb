"""Data that is away from its own id: on another's row, beside a pseudonym, or in a table that was left behind."""

import pytest

from erasing import ID, MARKERS, OTHER, SOURCES, club, contents, erase, holders, left, misreported

pytestmark = pytest.mark.slow

REFERRED = """\
select giver, email as taker_email from {{ source('raw', 'referrals') }}
join {{ source('raw', 'members') }} on member_id = taker
"""
MORE_SOURCES = """\
      - name: referrals
        config: {meta: {erasure: delete, grain: [giver, taker]}}
        columns: [{name: giver, config: &member {meta: {subject: member}}}, {name: taker, config: *member}]
      - name: calls
        config: {meta: {erasure: pseudonymise}}
        columns: [*key, {name: aka, config: {meta: {pii: name}}}]
"""
MORE = {
    "models/sources.yml": SOURCES + MORE_SOURCES,
    "models/referred.sql": "{{ config(materialized='table', tags=['gated']) }}" + REFERRED,
    "models/referred_log.sql": "{{ config(materialized='incremental') }}" + REFERRED,
    "models/neighbours.sql": """\
        {{ config(materialized='table', meta={'erasure': 'pseudonymise'}) }}
        select a.member_id, a.email, b.member_id as neighbour_id, b.email as neighbour_email
        from {{ ref('members') }} as a join {{ ref('members') }} as b on a.member_id < b.member_id
    """,
    # It applies the record to the id, and forgets the phone.
    "models/careless.sql": """\
        {{ config(materialized='table') }}
        select {{ weir_pseudonymised('member', 'member_id') }} as member_id, phone from {{ source('raw', 'fees') }}
    """,
    "models/slimmed.sql": "{{ config(materialized='table') }} select 1 as one",
    "models/switched_off.sql": "{{ config(materialized='table', enabled=false, schema='old') }} select 1 as one",
}
SETUP = f"""
create table main_raw.referrals as select {OTHER} as giver, {ID} as taker;
create table main_raw.calls (member_id integer, phone_number varchar, aka varchar[] not null);
insert into main_raw.calls values ({ID}, '555-0100', ['Zelda']);
insert into main_raw.fees values (5, '{ID}' || chr(13), 'Zelda Qqmarker', null, 1);
create schema main_old; create table main_old.switched_off as select email from main_raw.members;
create table removed_test as select email as unique_field from main_raw.members;
create table emptied as select email from main_raw.members limit 0;
create table products as select {ID} as id
"""


def test_their_data_is_found_away_from_their_id_and_nobody_elses_is_touched(tmp_path):
    space = club(tmp_path, MORE, SETUP)
    space.query("create or replace table slimmed as select 1 as one, email from members")

    done = erase(space, "--id", ID, "--apply")

    expected = {
        "referred_log": ("model", "taker_email"),
        "raw.calls": ("source", "phone_number"),
        "main_old.switched_off": ("unowned", "email"),
        "main.removed_test": ("unowned", "unique_field"),
        "main.slimmed": ("unowned", "email"),
    }
    assert (done.code, misreported(done, expected)) == (3, [])
    named = {"main.referred_log", "main_old.switched_off", "main.removed_test", "main.slimmed"}
    assert holders(contents(space), MARKERS) == named
    assert space.query("select email, neighbour_email from neighbours") == [(None, "other@example.com")]

    space.query(";".join(f"drop table {name}" for name in named))
    space.query(f"""
        alter table main_raw.calls drop column phone_number;
        insert into main_raw.members values ({ID}, 'zelda@qqmarker.example');
        insert into main_raw.referrals values ({OTHER}, {ID});
        insert into main_raw.fees values (6, chr(9) || '{ID}', 'Zelda Qqmarker', '555-qqmarker', 1)
    """)
    assert space.dbt("run", "--select", "referred", "careless").success
    assert holders(contents(space), MARKERS) == {"main_raw.members", "main_raw.fees"}
    space.query("update careless set phone = '555-qqmarker' where member_id like '-%'")

    again = erase(space, "--apply")

    assert (again.code, left(again)) == (0, {})
    assert holders(contents(space), MARKERS) == set()
