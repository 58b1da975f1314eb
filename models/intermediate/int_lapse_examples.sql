{% set today = 'cast(' ~ injected_now() ~ ' as date)' %}

with terms as (

    select * from {{ ref('stg_policies') }}
    where rejection_reason is null

),

premiums as (

    select
        policy_id,
        booked_on,
        row_number() over (
            partition by premium_id
            order by updated_at desc, booked_on desc, amount desc, policy_id desc
        ) as recency
    from {{ ref('stg_premiums') }}
    where rejection_reason is null

),

days as (

    select distinct cast(date_trunc('month', loaded_at) + interval '14' day as date) as observed_on
    from terms

),

settled_days as (

    -- An outcome is final once its month has passed and no premium for it can still arrive.
    select observed_on
    from days
    where observed_on + interval '1' month + interval '{{ var("max_lateness_days") | int }}' day <= {{ today }}
    order by observed_on desc
    limit 3

),

covered as (

    select distinct terms.policy_id, settled_days.observed_on
    from terms
    inner join settled_days
        on terms.loaded_at <= settled_days.observed_on
        and settled_days.observed_on between terms.effective_on and terms.expires_on

)

select
    covered.policy_id,
    covered.observed_on,
    min(premiums.booked_on) as next_paid_on
from covered
left join premiums
    on premiums.policy_id = covered.policy_id
    and premiums.recency = 1
    and premiums.booked_on >= covered.observed_on
    and premiums.booked_on < covered.observed_on + interval '1' month
group by covered.policy_id, covered.observed_on
