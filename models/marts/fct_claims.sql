{% set window = weir_window('booked_on', open_days(), quarantine=false) %}

with claims as (

    -- Staging ensures booked_on <= updated_at <= loaded_at, so no earlier load can matter to a day in the window.
    select * from {{ ref('stg_claims') }}
    where loaded_at >= {{ window.start }} and rejection_reason is null

),

policy_periods as (

    select * from {{ ref('int_policy_periods') }}

),

entries as (

    {{ latest_entries('claims', 'claim_id', window) }}

)

select
    entries.claim_id,
    entries.booked_on,
    entries.policy_id,
    coalesce(policy_periods.broker_id, 'unknown') as broker_id,
    entries.amount,
    entries.is_moved,
    entries.updated_at
from entries
left join policy_periods
    on entries.policy_id = policy_periods.policy_id
    and entries.booked_on >= policy_periods.effective_on
    and entries.booked_on < coalesce(policy_periods.superseded_on, date '9999-12-31')
-- DuckDB has no partitions, but it can skip blocks when the rows are written in order.
order by entries.booked_on
