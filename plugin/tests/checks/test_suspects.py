"""pii/suspected on names in their context, on descriptions and on other tools' marks."""

import json

import pytest
from msgspec.structs import replace

from builders import column, manifest, model, project, seed, source, write
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit
from dbt_weir.checks.personal.cache import FILE_NAME, GuessCache
from dbt_weir.checks.personal.guess import guess
from dbt_weir.checks.personal.suspects import suspects
from dbt_weir.checks.personal.tables import Table
from dbt_weir.checks.personal.vocabulary import word_set
from dbt_weir.project.artifacts import convert_manifest
from dbt_weir.project.baseline import Accepted, Baseline
from dbt_weir.project.definitions import digest
from dbt_weir.project.load import load_project
from dbt_weir.project.values import PERSONAL
from ruled import findings, verdicts

RULE = "pii/suspected"


def is_suspected(place, entry=None, **others):
    table, name = place.split(".")
    return f"warn {table}.{name}" in verdicts(RULE, source(table, {name: entry or column(), **others}))


@pytest.mark.parametrize(
    "place",
    sorted(
        word_set("""
        customers.name stg_crm__contacts_history.name orders.customer_name orders.shipToCity t.CUST_FNAME t.emailaddr2
        users.pwd_hash sessions.token orders.billing_zipcode trips.pickup_lat events.idfa employees.annual_salary_usd
        t.acct_iban claims.dx_code_3 patients.is_pregnant people.ethnicity_id suppliers.phone employee_salary.amount
        clientes.prénom users.phone_cell staff.name_of_spouse users.passwordStrong users.unique_email
        addresses.town_district users.avatar_cdn_url members.ip_signup_promo patient_access_offsite.portal_pwd
        tickets.via_source_to_address emails.to t.xyzfirstname users.2fa offenders.custody_number t.dOB
        payments.card_last4 claims.bank_sort_code users.ldap_username candidates.candi_name comments.name calls.from
        users.legacy_portrait shares.share_recipient_email leases.tenant_name returns.ship_from_street
        requests.requesting_user_email events.location_lat dim_staff.district_staff_id
    """)
    ),
)
def test_a_personal_column(place):
    assert is_suspected(place)


@pytest.mark.parametrize(
    "place",
    sorted(
        word_set("""
        products.name customer_groups.name customers.company_name customers.plan_name stores.phone warehouses.city
        orders.state products.weight users.last_login users.country_id users.email_verified_at users.show_email
        servers.ip_address settings.smtp_password diagnoses.code orders.store_city customers.customer_id posts.message
        teams.country_manager_id orders.credit_card_amount pets.birth_date users.unique_emails users.email_engagement
        users.password_strength users.sent_via_email emails.valid_to shipment_events.city jobs.token_bucket
        users.last_login_outcome users.2fa_enabled users.version_number users.share_email users.address_pk
        orders.ship_from_location_city speakers.program_session_id dim_customers.cohort_number product_families.name
        fct_loans.interest_income dim_store.local_staff_id tenants.name attendance.partner_name employees.bank_name
        comments.slug customers.order_weight
    """)
    ),
)
def test_a_column_that_is_not(place):
    assert not is_suspected(place)


@pytest.mark.parametrize(
    ("table", "personal", "others"),
    [
        ("student", "stfname stlname stcity stzip stdob", "stid stgrade"),
        ("kunden", "vorname strasse plz geburtsdatum", "rabatt"),
        ("bookings", "celebrant_name celebrant_email", "room_name"),
        ("accounts", "name email city", "currency"),
        ("suppliers", "contact_person phone", "name address"),
        ("dispensaries", "", "name phone fax street city"),
        ("feeds", "", "host port username password"),
        ("events", "organizer_email", "title description city latitude"),
        ("invitations", "code", "status"),
        ("address_book", "fname lname street city", "id"),
        ("books", "author_first_name author_last_name", "name city"),
        ("users", "url", "id"),
        ("users", "", "url _fivetran_synced"),
        ("prescriptions", "instructions duration", "id patient_id created_at doctor_id unit_price"),
        ("conditions", "", "id rule_id operand"),
        ("payslips", "housing_allowance amount", "employee_id paid_hours pay_method"),
        ("fct_sales_ytd", "", "customer_id gross_sales discount_amount"),
        ("monthly_prescriptions", "", "patient_count revenue"),
        ("encounters", "notes", "patient_id room"),
        ("pmpm__lab_paid", "", "data_source result"),
        ("pay_grades", "", "id amount"),
        ("employees", "employee_id", "id manager_id"),
        ("employees", "email_id", "employee_id"),
        ("users", "email", "email_id"),
        ("sessions", "id", "payload last_activity"),
        ("sessions", "", "id started_at"),
        ("accounts", "provider_account_id id_token", "user_id provider"),
        ("bank_details", "account_number", "employee_id"),
        ("accounts", "first_name account_city", "account_code"),
        ("banks", "", "name account_number"),
        ("shop_order", "billing_first_name billing_city", "total"),
        ("publishers", "name email reset_password_token", "sign_in_count"),
        ("users", "unaccented_name", "email_public display_pronouns emailed"),
    ],
)
def test_a_column_is_judged_with_its_neighbours(table, personal, others):
    found = verdicts(RULE, source(table, [*personal.split(), *others.split()]))
    assert set(found) == {f"warn {table}.{name}" for name in personal.split()}


def test_a_word_before_a_person_is_not_what_the_column_holds():
    assert guess("country_manager", Table("teams")) is None


def test_the_key_of_a_record_of_personal_information_is_not_personal():
    assert not is_suspected("t.record_id", column() | {"description": "The key of a personal information record."})
    assert is_suspected("t.record_id", column() | {"description": "PII, as it is printed on the letter."})
    assert is_suspected("t.attr7", column() | {"description": "Holds personal information."})


FIELDS = {name: column() for name in ("id", "c1", "c1.kind", "c1.email", "c1.home", "c1.home.phone")}


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ({}, ["c1.email", "c1.home.phone"]),
        ({"c1.email": column(pii="email")}, ["c1.home.phone"]),
        ({"c1.email": column(pii=False), "c1.home": column(pii="address")}, []),
        ({"c1": column(pii=False)}, []),
        ({"c1": column(pii=True)}, []),
    ],
)
def test_each_field_of_a_struct_is_reported_once_until_it_is_answered(answers, expected):
    copies = model("stg", "select id, c1 from $t"), model("m", "select id, c1 from $stg", columns=FIELDS)
    assert verdicts(RULE, source("t", FIELDS | answers), *copies) == [f"warn t.{name}" for name in expected]


def test_a_field_hides_no_other_field():
    table = source("t", {"c1": column(), "c1.email": column(pii="email")}), source("u", ["c1", "c1.email"])
    copy = model("copy", "select c1 from $t", columns=["c1", "c1.ssn"])
    found = verdicts(RULE, *table, copy, model("m", "select c1.ssn as ssn from $u"))
    assert set(found) == {"warn copy.c1.ssn", "warn u.c1.email", "warn m.ssn"}


def test_a_field_changes_no_guess_about_a_column():
    names = ["id", "name", "city", "zip", "address", "age", "login"]
    alone = verdicts(RULE, source("applications", names))
    assert "warn applications.name" in alone
    assert set(alone) <= set(verdicts(RULE, source("applications", [*names, "login.port", "login.industry"])))


def test_the_other_columns_show_that_a_table_is_of_people():
    assert is_suspected("t.photo", date_of_birth=column())
    assert not is_suspected("t.photo", sku=column())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The email address of the buyer.", True),
        ("Customer's date of birth, as typed.", True),
        ("Contains PII.", True),
        ("Contains no PII.", False),
        ("Whether the email address is verified.", False),
        ("The phone number of the store.", False),
        ("When the email was sent.", False),
        ('Optional "date of birth", as typed.', True),
        ("The name of the organization of the requester", False),
        ("The organization name of the requester", False),
        ("The phone number or client identifier that made the call.", True),
        ("Anonymized hash of the advertising ID.", True),
        ("Individual name of the connector.", False),
    ],
)
def test_a_description(text, expected):
    assert is_suspected("t.attr7", column() | {"description": text}) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("device_id", "The ID of the POS device that took the order."),
        ("name", "The order name, such as #1001."),
        ("billing_address", "Foreign key to the table of addresses."),
        ("gift_address", "Whether the parcel goes to someone else."),
    ],
)
def test_a_description_rules_out_a_name_and_its_copies(name, text):
    def found(entry):
        orders = source("orders", {name: entry, "email": column(pii=False)})
        return verdicts(RULE, orders, model("stg_orders", f"select {name}, email from $orders"))

    assert found(column()) == [f"warn orders.{name}"]
    assert found(column() | {"description": text}) == []


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("billing_address_name", "", ["name"]),
        ("billing_address_city", "", ["address"]),
        ("recipient", "", ["name"]),
        ("recipient", "The original recipient e-mail address of the order", ["email"]),
        ("shop_owner", "The username of the shop owner.", [PERSONAL]),
        ("ssn_last4", "", ["national_id"]),
        ("device_id", "Primary key. The user's advertising ID.", ["device"]),
        ("external_key", "Social security number.", ["national_id"]),
        ("warehouse_zip", "The zip or postal code.", []),
    ],
)
def test_the_class_that_is_suggested(name, text, expected):
    facts = Facts(project(source("orders", {name: column() | {"description": text}})))
    assert [each.guess.pii_class for each in suspects(facts.model("source.shop.raw.orders"))] == expected


def test_a_seed_that_stands_in_for_a_source_is_not_reported_too():
    def found(entry, package="shop", policy=""):
        table = source("users", {"email": entry}, package=package)
        each = findings(RULE, table, seed("users", ["email", "ssn"]), policy=policy)
        return sorted(one.node.partition(".")[0] for one in each if one.column == "email"), len(each)

    assert found(column()) == (["source"], 2)
    assert found(column(pii=False)) == ([], 1)
    # The seed is a table of its own, which the source's tag does not protect.
    assert found(column(pii="email")) == (["seed"], 2)
    assert found(column(), package="installed") == (["seed"], 2)
    assert found(column(), policy="rules: {pii: fail}") == (["seed", "source"], 3)


def test_a_comment_in_the_warehouse(tmp_path):
    path = write(tmp_path, source("t", {"attr7": "text"}), model("m"), policy="")
    catalog = json.loads(path.with_name("catalog.json").read_text())
    catalog["sources"]["source.shop.raw.t"]["columns"]["attr7"]["comment"] = "Passport number"
    path.with_name("catalog.json").write_text(json.dumps(catalog))
    audit = run_audit(Facts(load_project(path, policy=tmp_path / "weir.yml")))
    assert [(found.rule, found.column) for found in audit.findings] == [(RULE, "attr7")]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (column(tags=["PHI"]), True),
        (column(tags=["PII.Sensitive"]), True),
        (column(tags=["PII.NonSensitive"]), False),
        (column(tags=["non-sensitive", "dolphin"]), False),
        (column(data_classification="Personal"), True),
        (column(data_classification="public"), False),
        (column(database_tags={"privacy_category": "IDENTIFIER"}), True),
        (column(metabase={"semantic_type": "type/Email"}), True),
        (column(case_sensitive=True), False),
        (column() | {"policy_tags": ["projects/1/locations/us/taxonomies/2/policyTags/3"]}, True),
        (column(tags=["phi"], pii=False), False),
    ],
)
def test_another_tools_mark(entry, expected):
    assert is_suspected("t.attr7", entry) == expected


def test_saved_guesses_follow_the_project_and_survive_damage(tmp_path):
    def suspected(text):
        path = write(tmp_path, source("t", {"attr7": column("text") | {"description": text}}), model("m"), policy="")
        facts = Facts(load_project(path, policy=tmp_path / "weir.yml"), cache=True)
        found = [each.message for each in run_audit(facts).findings]
        facts.once(GuessCache).save()
        return found

    assert (first := suspected("An email address."))
    assert suspected("An email address.") == first
    (tmp_path / "target" / FILE_NAME).write_bytes((tmp_path / "target" / FILE_NAME).read_bytes()[:-3])
    assert suspected("An email address.") == first
    assert suspected("A colour.") == []


CHAIN = (
    source("customers", {"name": "text", "id": "int"}),
    model("stg", "select id, name as full_name from $customers", materialized="view"),
    model("buyers", "select upper(full_name) as label from $stg", folder="marts"),
    model("totals", "select count(full_name) as n from $stg", folder="marts"),
)


def test_it_is_reported_once_with_the_marts_that_hold_it():
    [found] = findings(RULE, *CHAIN)
    assert found.via == ("raw.customers.name", "stg.full_name", "buyers.label")
    assert "buyers" in found.message
    assert "totals" not in found.message


def test_a_copy_of_a_stores_phone_is_not_personal_either():
    assert verdicts(RULE, source("stores", ["phone"]), model("sales", "select phone from $stores")) == []


def test_every_suspicion_fails_once_if_the_rule_is_named():
    policy = f"rules: {{{RULE}: fail}}"
    assert verdicts(RULE, *CHAIN, policy=policy) == ["fail customers.name"]
    assert verdicts(RULE, source("users", ["age", "email"]), policy=policy) == ["fail users.age", "fail users.email"]
    assert verdicts(RULE, source("stores", ["phone"]), policy=policy) == []


def test_only_a_listed_name_fails_if_only_the_check_is_named():
    policy = "{rules: {pii: fail}, pii: {names: [age]}}"
    assert verdicts(RULE, *CHAIN, policy=policy) == ["fail stg.full_name", "warn customers.name"]
    assert verdicts(RULE, source("users", ["age", "city"]), policy=policy) == ["fail users.age", "warn users.city"]


@pytest.mark.parametrize(("rules", "status"), [("{}", "warn"), (f"{{{RULE}: fail}}", "fail")])
def test_a_baseline_entry_still_matches_below_a_guess(rules, status):
    [strict] = [each for each in findings(RULE, *CHAIN, policy="rules: {pii: fail}") if each.blocking]
    entry = Accepted(strict.node, RULE, strict.column, status, strict.fingerprint)
    loaded = project(*CHAIN, policy=f"rules: {rules}")
    policy = replace(loaded.policy, baseline=Baseline(entries={entry.key: entry}))
    audit = run_audit(Facts(replace(loaded, policy=policy)))
    assert audit.stale == ()
    assert [each.column for each in audit.findings if each.accepted] == ["full_name"]


def test_a_description_is_in_no_stored_hash():
    def hashed(entry):
        return digest(convert_manifest(manifest(source("t", {"a": entry}))).sources["source.shop.raw.t"].hashed_columns)

    assert hashed(column() | {"description": "An age."}) == hashed(column()) != hashed(column("text"))
