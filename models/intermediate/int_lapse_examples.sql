{% set today = 'cast(' ~ injected_now() ~ ' as date)' %}

with periods as (

    select
        *,
        cast(effective_on + interval '45' day as date) as observed_on,
        row_number() over (partition by policy_id order by effective_on) as position_in_time
    from {{ ref('int_policy_periods') }}

)

-- These terms hold no hindsight: staging refuses a change to them long before observed_on.
select policy_id, observed_on, product, expires_on
from periods
where position_in_time = 1
    and observed_on <= expires_on
    -- An outcome is final once its month has passed and no premium for it can still arrive.
    and observed_on + interval '1' month + interval '{{ var("max_lateness_days") | int }}' day <= {{ today }}
