"""Ids that are odd, places that cannot be erased, and a run that is killed."""

import pytest

from erasing import (
    ID,
    MARKERS,
    MODELS,
    OTHER,
    POLICY,
    SETUP,
    SOURCES,
    club,
    contents,
    erase,
    holders,
    killed_after,
    left,
    misreported,
)
from releasing import build, weir
from workspace import Workspace

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("erase_limits")]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    space = club(tmp_path_factory.mktemp("club"), {})
    build(space, "--select", "members")
    return space


@pytest.fixture
def space(built, tmp_path):
    return built.copy(tmp_path / "club")


def test_an_id_is_data_and_one_that_matches_nothing_changes_nothing(space):
    odd = [f"{ID}' or 1=1 --", "\\'; drop table members; --", "%", "{{ 7 }}", "名\udc80"]
    before = contents(space)

    done = erase(space, *(word for text in odd for word in ("--id", text)), "--apply")

    assert (done.code, done.json["decision"], len(done.json["unmatched"])) == (3, "not-verified", 5)
    assert contents(space) == before


def test_an_odd_id_erases_its_own_rows_and_an_absent_one_can_be_recorded(space):
    space.query("insert into main_raw.fees values (9, 'o''\\É', 'Zelda', null, 1)")
    (space.root / "ids.txt").write_bytes("\ufeffMember ID\r\no'\\É\r\n\r\n123\r\n".encode())

    done = erase(space, "--ids-from", "ids.txt", "--apply", "--allow-unmatched")

    assert (done.code, done.json["added"]) == (0, 2)
    assert space.query("select fee_id from main_raw.fees where card_holder like 'erased%'") == [(9,)]
    space.query("insert into main_raw.members values (123, 'late@example.com')")
    assert space.query("select member_id from stg_members order by 1") == [(int(ID),), (int(OTHER),)]


def test_another_spelling_is_erased_only_when_asked(space):
    space.query(f"insert into main_raw.fees values (9, '00{ID}', 'Namesake', null, 1)")

    unsure = erase(space, "--id", f"00{ID}", "--apply")

    assert unsure.code == 2
    assert "--spelling any" in unsure.err
    assert ID not in unsure.err
    # That model casts both ids to one number, so no key tells the two people apart there.
    assert left(erase(space, "--id", f"00{ID}", "--apply", "--spelling", "exact")).keys() == {"fees"}
    space.query("drop table fees")
    assert space.query("select fee_id from main_raw.fees where card_holder like 'erased%'") == [(9,)]
    assert len(space.query("from stg_members")) == 2
    assert erase(space, "--id", f"00{ID}", "--apply", "--spelling", "any").code == 0
    assert holders(contents(space), MARKERS) == set()


def test_a_plan_on_a_warehouse_with_no_model_creates_no_schema(tmp_path):
    space = Workspace.tiny(tmp_path, MODELS, setup=SETUP.format(raw="main_raw"))

    assert erase(space, "--id", ID).json["added"] == 1
    assert space.query("from information_schema.schemata where schema_name like '%weir'") == []
    unknown, nobody = erase(space, "--id", ID, subject="customer"), erase(space, "--apply")
    assert (unknown.code, "member" in unknown.err) == (2, True)
    assert (nobody.code, "--ids-from" in nobody.err) == (2, True)


HARD = {
    "models/sources.yml": SOURCES
    + """\
      - name: exports
        config: {meta: {erasure: delete, external_location: exports.csv}}
        columns: [*key]
      - name: visits
        columns: [*key]
      - name: leads
        columns: [{name: email, config: {meta: {pii: email}}}]
      - name: misnamed
        config: {meta: {erasure: delete}}
        columns: [*key]
      - name: vanished
        config: {meta: {erasure: delete}}
        columns: [*key]
""",
    "exports.csv": f"member_id\n{ID}\n",
    "seeds/founders.csv": f"member_id\n{ID}\n{OTHER}\n",
    "seeds/seeds.yml": """\
        seeds:
          - {name: founders, config: {meta: {erasure: delete}}, columns: [{name: member_id, meta: {subject: member}}]}
    """,
    "models/address_log.sql": """\
        {{ config(materialized='incremental', tags=['gated']) }} select email from {{ ref('members') }}
    """,
    "models/edited.sql": "{{ config(materialized='table', tags=['gated']) }} select email from {{ ref('members') }}",
    "models/by_hand.sql": """\
        {{ config(materialized='table') }} select * from {{ ref('members') }} cross join main_raw.by_name
    """,
}
HARD_SETUP = f"""
create table main_raw.visits as select {ID} as member_id;
create table main_raw.leads as select 'a@example.com' as email;
create table main_raw.by_name as select 1 as one; create table main_raw.misnamed as select 1 as one;
create table old_members as from main_raw.members
"""


def test_whatever_is_left_is_named_until_it_is_fixed(tmp_path):
    space = club(
        tmp_path,
        {
            **HARD,
            "weir.yml": POLICY.replace("members, ", "").replace("contract", "lineage"),
        },
        HARD_SETUP,
    )
    space.edit("models/edited.sql", "select email", "select lower(email) as email")

    done = erase(space, "--id", ID, "--apply")

    expected = {
        "raw.exports": ("source", "file"),
        "raw.visits": ("source", "`erasure: delete`"),
        "raw.leads": ("source", "`subject`"),
        "raw.misnamed": ("source", "`subject`"),
        "raw.vanished": ("source", "vanished"),
        "seeds/founders.csv": ("seed-file", "version history"),
        "address_log": ("model", "--full-refresh --select address_log"),
        "edited": ("model", "--vars"),
        "by_hand": ("model", "weir audit"),
        "main.old_members": ("unowned", "drop"),
    }
    assert (done.code, misreported(done, expected)) == (3, [])
    assert space.query("from founders") == [(int(OTHER),)]
    assert weir(space, "erase", "--receipts", "--format", "json").json["open"] == [done.json["id"]]

    space.write({"models/sources.yml": SOURCES, "seeds/founders.csv": f"member_id\n{OTHER}\n"})
    (space.root / "models/by_hand.sql").unlink()
    space.query("drop table old_members")
    build(space, "--select", "edited", "address_log")
    assert left(erase(space, "--apply")).keys() == {"address_log"}
    build(space, "--select", "address_log", "--full-refresh")
    assert erase(space, "--apply").code == 0
    assert weir(space, "erase", "--receipts").code == 0


@pytest.mark.parametrize(
    ("words", "again"),
    [
        (("insert into", "erasure_receipts"), ("--id", ID)),
        (("insert into", "erased_from_kept"), ()),
        (("insert into weir_rewritten", "fees"), ()),
    ],
    ids=["before the id is recorded", "within a kept release", "while the file is rewritten"],
)
def test_a_killed_erasure_is_unfinished_until_it_is_run_again(space, words, again):
    killed_after(space, words)

    receipts = weir(space, "erase", "--receipts", "--format", "json")
    assert (receipts.code, receipts.json["receipts"][0]["decision"]) == (3, "unfinished")
    refused = weir(space, "rollback", "members")
    assert (refused.code, "weir erase --subject member --apply" in refused.err) == (2, True)

    assert erase(space, *again, "--apply").code == 0
    assert weir(space, "rollback", "members").code == 0
    assert holders(contents(space), MARKERS) == set()
    assert space.query("select count(*), sum(amount) from fees") == [(4, 150)]
    assert [path.name for path in space.root.glob("warehouse.duckdb*")] == ["warehouse.duckdb"]


def test_a_file_that_cannot_be_rewritten_is_not_verified(space):
    (space.root / "second_name.duckdb").hardlink_to(space.root / "warehouse.duckdb")

    done = erase(space, "--id", ID, "--apply")

    assert (done.code, [step["kind"] for step in done.json["steps"] if step["left"]]) == (3, ["database-file"])
    assert holders(contents(space), MARKERS) == set()
