"""Files for the small projects that these tests build."""

EVENTS = """
create schema raw;
create table raw.events as
select range as id, timestamp '2026-01-01' + to_minutes(range // 100) as seen_at, hash(range) as amount
from range(400000);
"""
SOURCES = """\
sources:
  - name: raw
    tables:
      - name: events
        config: {event_time: seen_at}
"""
READ_EVENTS = "select id, seen_at, amount from {{ source('raw', 'events') }}"
OVER_BUDGET = "{{ config(materialized='table', meta={'scan_budget': '1 KB'}) }}\n" + READ_EVENTS


def incremental(meta="{}"):
    """Its ordinary run reads a small part of the events."""
    return f"""\
{{{{ config(materialized='incremental', incremental_strategy='append', meta={meta}) }}}}
{READ_EVENTS}
{{% if is_incremental() %}}
where seen_at > (select max(seen_at) from {{{{ this }}}})
{{% endif %}}
"""
