{{ after_seed('policies') }}

with delivered as (

    select *, {{ weir_pseudonymised('customer', 'customer_id') }} as holder_id
    from {{ source('raw', 'policies') }}

),

typed as (

    select
        {{ parse_code('policy_id', 'POL[0-9]+') }} as policy_id,
        -- An erased customer's pseudonym is a negative number.
        {{ parse_code('holder_id', 'C[0-9]+|-[0-9]{10}') }} as customer_id,
        {{ parse_code('broker_id', spellings().broker_id.pattern) }} as broker_id,
        lower({{ parse_code('product', 'HOME|MOTOR|TRAVEL') }}) as product,
        {{ parse_date('effective_on') }} as effective_on,
        {{ parse_date('expires_on') }} as expires_on,
        {{ parse_timestamp('updated_at') }} as updated_at,
        loaded_at
    from delivered

)

select
    *,
    case
        when policy_id is null then 'invalid_policy_id'
        when customer_id is null then 'invalid_customer_id'
        when broker_id is null then 'invalid_broker_id'
        when product is null then 'invalid_product'
        when effective_on is null then 'invalid_effective_on'
        when expires_on is null then 'invalid_expires_on'
        when updated_at is null then 'invalid_updated_at'
        when expires_on < effective_on then 'expires_before_effective'
        when updated_at > loaded_at then 'dated_in_future'
        -- It would change the broker of premiums and claims on days that are closed.
        when {{ is_too_late('effective_on') }} then 'too_late'
    end as rejection_reason
from typed
