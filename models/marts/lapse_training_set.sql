with features as (

    select * from {{ ref('int_lapse_features') }}

),

outcomes as (

    select * from {{ ref('int_lapse_outcomes') }}

)

select
    features.policy_id,
    features.observed_on,
    features.product,
    features.days_to_expiry,
    features.last_premium_amount,
    features.days_since_premium,
    features.premium_known_at,
    outcomes.next_paid_on,
    outcomes.next_paid_on is null as has_lapsed
from features
left join outcomes
    on features.policy_id = outcomes.policy_id
