{% set today = 'cast(' ~ injected_now() ~ ' as date)' %}

with not_superseded as (

    select
        *,
        row_number() over (partition by policy_id order by effective_on) as position_in_time
    from {{ ref('int_policy_periods') }}
    where superseded_on is null or superseded_on > {{ today }}

)

select
    policy_id,
    customer_id,
    broker_id,
    product,
    effective_on,
    expires_on,
    case
        when effective_on > {{ today }} then 'pending'
        when expires_on < {{ today }} then 'expired'
        else 'in_force'
    end as status
from not_superseded
where position_in_time = 1
