with premiums as (

    -- Staging keeps every version with its arrival time. fct_premiums knows only what is true now.
    select * from {{ ref('stg_premiums') }}
    where rejection_reason is null

),

examples as (

    {{ weir_point_in_time_join(
        ref('int_lapse_examples'), 'premiums', keys=['policy_id'], as_of='observed_on',
        happened_at='booked_on', known_at='loaded_at', revised_at='updated_at', record_id='premium_id',
        columns=['amount'], prefix='premium_'
    ) }}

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
    examples.observed_on,
    examples.product,
    cast(date_diff('day', examples.observed_on, examples.expires_on) as integer) as days_to_expiry,
    examples.premium_amount as last_premium_amount,
    cast(date_diff('day', examples.premium_happened_at, examples.observed_on) as integer) as days_since_premium,
    examples.premium_known_at,
    min(versions.booked_on) as next_paid_on,
    min(versions.booked_on) is null as has_lapsed
from examples
left join versions
    on versions.policy_id = examples.policy_id
    and versions.recency = 1
    and versions.booked_on >= examples.observed_on
    and versions.booked_on < examples.observed_on + interval '1' month
group by 1, 2, 3, 4, 5, 6, 7
