with premiums as (

    -- Staging keeps every version with its time of arrival, while fct_premiums knows only what is true now.
    select * from {{ ref('stg_premiums') }}
    where rejection_reason is null

),

examples as (

    {{ weir_point_in_time_join(
        ref('int_lapse_examples'), 'premiums', keys=['policy_id'], as_of='observed_on',
        happened_at='booked_on', known_at='loaded_at', revised_at='updated_at', record_id='premium_id',
        columns=['amount'], prefix='premium_'
    ) }}

)

select
    policy_id,
    observed_on,
    product,
    cast({{ dbt.datediff('observed_on', 'expires_on', 'day') }} as integer) as days_to_expiry,
    premium_amount as last_premium_amount,
    cast({{ dbt.datediff('premium_happened_at', 'observed_on', 'day') }} as integer) as days_since_premium,
    premium_known_at
from examples
