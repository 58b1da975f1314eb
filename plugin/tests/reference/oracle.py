"""monthly_performance from delivered rows, in plain Python that shares nothing with the SQL."""

import csv
from collections import defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal, InvalidOperation

from reference.running import ROOT

LATENESS = timedelta(days=7)


def seed_rows():
    rows = {}
    for path in sorted((ROOT / "seeds").glob("*.csv")):
        with path.open(newline="") as file:
            rows[path.stem] = list(csv.DictReader(file))
    return rows


def monthly_totals(rows):
    """{(month, broker): [premium, claims]}"""
    terms = defaultdict(dict)
    for policy_id, effective_on, _, broker_id in sorted(_valid_terms(rows["policies"])):
        terms[policy_id][effective_on] = broker_id

    totals = defaultdict(lambda: [0, 0])
    for side, (table, key) in enumerate([("premiums", "premium_id"), ("claims", "claim_id")]):
        newest = {entry[0]: entry[2:] for entry in sorted(_valid_entries(rows[table], key))}
        for booked_on, amount, policy_id in newest.values():
            begun = [day for day in terms[policy_id] if day <= booked_on]
            broker_id = terms[policy_id][max(begun)] if begun else "unknown"
            totals[booked_on.replace(day=1), broker_id][side] += amount
    return {key: amounts for key, amounts in totals.items() if any(amounts)}


def _valid_terms(rows):
    for row in rows:
        effective_on, expires_on = date.fromisoformat(row["effective_on"]), date.fromisoformat(row["expires_on"])
        updated_at, loaded_at = datetime.fromisoformat(row["updated_at"]), datetime.fromisoformat(row["loaded_at"])
        in_time = updated_at <= loaded_at and loaded_at.date() - effective_on <= LATENESS
        if in_time and len(row["broker_id"]) == 4 and effective_on <= expires_on:
            yield row["policy_id"], effective_on, updated_at, row["broker_id"]


def _valid_entries(rows, key):
    for row in rows:
        try:
            booked_on, amount = date.fromisoformat(row["booked_on"]), Decimal(row["amount"])
        except (ValueError, InvalidOperation):
            continue
        updated_at, loaded_at = datetime.fromisoformat(row["updated_at"]), datetime.fromisoformat(row["loaded_at"])
        in_time = (
            booked_on <= updated_at.date() and updated_at <= loaded_at and loaded_at.date() - booked_on <= LATENESS
        )
        if in_time and row[key] and amount >= 0:
            yield row[key], updated_at, booked_on, amount, row["policy_id"].strip().upper()
