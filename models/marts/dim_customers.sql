with customers as (

    select * from {{ ref('stg_customers') }}
    where rejection_reason is null

),

ranked as (

    select
        *,
        row_number() over (
            partition by customer_id
            order by updated_at desc, full_name desc, email desc, born_on desc, country desc
        ) as recency
    from customers

)

select customer_id, full_name, email, born_on, country, updated_at
from ranked
where recency = 1
