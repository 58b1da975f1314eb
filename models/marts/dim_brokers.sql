with brokers as (

    select * from {{ ref('stg_brokers') }}
    where rejection_reason is null

),

ranked as (

    select
        *,
        row_number() over (partition by broker_id order by updated_at desc, broker_name desc, region desc) as recency
    from brokers

)

select broker_id, broker_name, region
from ranked
where recency = 1

union all

-- This row lets a join keep the premiums and claims whose policy has not arrived.
select 'unknown' as broker_id, 'Unknown broker' as broker_name, 'unknown' as region
