{{ after_seed('brokers') }}

with typed as (

    select
        {{ parse_code('broker_id', spellings().broker_id.pattern) }} as broker_id,
        nullif(trim(broker_name), '') as broker_name,
        nullif(lower(trim(region)), '') as region,
        {{ parse_timestamp('updated_at') }} as updated_at,
        loaded_at
    from {{ source('raw', 'brokers') }}

)

select
    *,
    case
        when broker_id is null then 'invalid_broker_id'
        when broker_name is null then 'invalid_broker_name'
        when region is null then 'invalid_region'
        when updated_at is null then 'invalid_updated_at'
        when updated_at > loaded_at then 'dated_in_future'
    end as rejection_reason
from typed
