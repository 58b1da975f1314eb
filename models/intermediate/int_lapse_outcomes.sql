with examples as (

    select * from {{ ref('int_lapse_examples') }}

),

premiums as (

    select * from {{ ref('stg_premiums') }}
    where rejection_reason is null

),

versions as (

    select
        policy_id,
        booked_on,
        row_number() over (
            partition by premium_id
            order by updated_at desc, booked_on desc, amount desc, policy_id desc
        ) as recency
    from premiums

)

select
    examples.policy_id,
    min(versions.booked_on) as next_paid_on
from examples
left join versions
    on versions.policy_id = examples.policy_id
    and versions.recency = 1
    and versions.booked_on >= examples.observed_on
    and versions.booked_on < examples.observed_on + interval '1' month
group by examples.policy_id
