{{ after_seed('customers') }}

with typed as (

    select
        {{ parse_code('customer_id', 'C[0-9]+') }} as customer_id,
        nullif(trim(full_name), '') as full_name,
        case when {{ matches('trim(email)', '[^@ ]+@[^@ ]+[.][^@ ]+') }} then lower(trim(email)) end as email,
        {{ parse_date('born_on') }} as born_on,
        {{ parse_code('country', '[A-Z]{2}') }} as country,
        {{ parse_timestamp('updated_at') }} as updated_at,
        loaded_at
    from {{ source('raw', 'customers') }}
    where not {{ weir_is_erased('customer', 'customer_id') }}

)

select
    *,
    case
        when customer_id is null then 'invalid_customer_id'
        when full_name is null then 'invalid_full_name'
        when email is null then 'invalid_email'
        when born_on is null then 'invalid_born_on'
        when country is null then 'invalid_country'
        when updated_at is null then 'invalid_updated_at'
        when updated_at > loaded_at then 'dated_in_future'
    end as rejection_reason
from typed
