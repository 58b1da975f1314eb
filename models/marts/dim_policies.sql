with policy_periods as (

    select * from {{ ref('int_policy_periods') }}

),

not_superseded as (

    select
        *,
        row_number() over (partition by policy_id order by effective_on) as period_number
    from policy_periods
    where superseded_on is null or superseded_on > {{ injected_today() }}

)

select
    policy_id,
    customer_id,
    broker_id,
    product,
    effective_on,
    expires_on,
    case
        when effective_on > {{ injected_today() }} then 'pending'
        when expires_on < {{ injected_today() }} then 'expired'
        else 'in_force'
    end as status
from not_superseded
where period_number = 1
