with terms as (

    -- Staging keeps every version with its arrival time. The marts know only what is true now.
    select * from {{ ref('stg_policies') }}
    where rejection_reason is null

),

premiums as (

    select * from {{ ref('stg_premiums') }}
    where rejection_reason is null

),

with_terms as (

    {{ weir_point_in_time_join(
        ref('int_lapse_examples'), 'terms', keys=['policy_id'], as_of='observed_on',
        happened_at='effective_on', known_at='loaded_at', revised_at='updated_at',
        columns=['product', 'expires_on'], prefix='terms_'
    ) }}

),

with_premium as (

    {{ weir_point_in_time_join(
        'with_terms', 'premiums', keys=['policy_id'], as_of='observed_on',
        happened_at='booked_on', known_at='loaded_at', revised_at='updated_at', record_id='premium_id',
        columns=['amount'], prefix='premium_'
    ) }}

)

select
    policy_id,
    observed_on,
    terms_product as product,
    cast(date_diff('day', observed_on, terms_expires_on) as integer) as days_to_expiry,
    premium_amount as last_premium_amount,
    cast(date_diff('day', premium_happened_at, observed_on) as integer) as days_since_premium,
    cast(greatest(terms_known_at, coalesce(premium_known_at, terms_known_at)) as {{ dbt.type_timestamp() }}) as features_known_at,
    next_paid_on is null as has_lapsed
from with_premium
