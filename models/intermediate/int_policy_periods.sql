with policies as (

    select * from {{ ref('stg_policies') }}
    where rejection_reason is null

),

ranked as (

    select
        *,
        row_number() over (
            partition by policy_id, effective_on
            order by updated_at desc, broker_id desc, customer_id desc, product desc, expires_on desc
        ) as recency
    from policies

)

select
    policy_id,
    effective_on,
    lead(effective_on) over (partition by policy_id order by effective_on) as superseded_on,
    customer_id,
    broker_id,
    product,
    expires_on
from ranked
where recency = 1
-- Each fact reads this table whole, and in this order its dates compress to almost nothing.
order by effective_on, policy_id
