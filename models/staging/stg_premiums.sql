{{ after_seed('premiums') }}

with typed as (

    select
        {{ parse_code('premium_id', 'PR[0-9]+') }} as premium_id,
        {{ parse_code('policy_id', 'POL[0-9]+') }} as policy_id,
        {{ parse_date('booked_on') }} as booked_on,
        {{ parse_money('amount') }} as amount,
        {{ parse_timestamp('updated_at') }} as updated_at,
        loaded_at
    from {{ source('raw', 'premiums') }}

)

select
    *,
    case
        when premium_id is null then 'invalid_premium_id'
        when policy_id is null then 'invalid_policy_id'
        when booked_on is null then 'invalid_booked_on'
        when amount is null then 'invalid_amount'
        when updated_at is null then 'invalid_updated_at'
        when amount < 0 then 'negative_amount'
        -- The window of fct_premiums depends on these two rules.
        when booked_on > updated_at or updated_at > loaded_at then 'dated_in_future'
        when {{ is_too_late('booked_on') }} then 'too_late'
    end as rejection_reason
from typed
