with policy_periods as (

    select * from {{ ref('int_policy_periods') }}

),

periods as (

    select
        *,
        cast(effective_on + interval '45' day as date) as observed_on,
        row_number() over (partition by policy_id order by effective_on) as period_number
    from policy_periods

)

-- These terms were known on observed_on, since staging rejects any change that arrives as late as that.
select policy_id, observed_on, product, expires_on
from periods
where period_number = 1
    and observed_on <= expires_on
    -- An outcome is final once its month has passed and no premium for it can still arrive.
    and observed_on + interval '1' month + interval '{{ var("max_lateness_days") | int }}' day <= {{ injected_today() }}
