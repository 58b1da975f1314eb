with ranked as (

    select
        *,
        row_number() over (partition by broker_id order by updated_at desc, broker_name desc, region desc) as recency
    from {{ ref('stg_brokers') }}
    where rejection_reason is null

)

select broker_id, broker_name, region
from ranked
where recency = 1

union all

-- So that a join keeps the premiums and claims whose policy has not arrived.
select 'unknown' as broker_id, 'Unknown broker' as broker_name, 'unknown' as region
