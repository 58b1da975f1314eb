{% set window = weir_window('last_booked_on', open_days(), period='month', quarantine=false) %}

with premiums as (

    select * from {{ ref('fct_premiums') }}
    where booked_on >= {{ window.start }} and booked_on < {{ window.end }}

),

claims as (

    select * from {{ ref('fct_claims') }}
    where booked_on >= {{ window.start }} and booked_on < {{ window.end }}

),

entries as (

    select booked_on, broker_id, amount as premium_amount, 0 as claim_amount from premiums
    union all
    select booked_on, broker_id, 0 as premium_amount, amount as claim_amount from claims

),

totals as (

    select
        cast(date_trunc('month', booked_on) as date) as month_start,
        broker_id,
        cast(sum(premium_amount) as decimal(18, 2)) as premium_amount,
        cast(sum(claim_amount) as decimal(18, 2)) as claim_amount,
        max(booked_on) as last_booked_on
    from entries
    group by 1, 2

)

select
    month_start,
    broker_id,
    premium_amount,
    claim_amount,
    {{ ratio('claim_amount', 'premium_amount') }} as loss_ratio,
    last_booked_on
from totals
order by month_start
