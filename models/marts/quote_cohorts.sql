with quotes as (

    select * from {{ ref('fct_quotes') }}

),

visitors as (

    select
        visitor_id,
        min(started_on) as first_started_on,
        min(priced_at) as first_priced_at,
        min(bought_at) as first_bought_at
    from quotes
    group by visitor_id

)

select
    cast(date_trunc('week', first_started_on) as date) as week_start,
    count(*) as visitors,
    count(case when first_priced_at < first_started_on + interval '28' day then 1 end) as priced_visitors,
    count(case when first_bought_at < first_started_on + interval '28' day then 1 end) as buyers
from visitors
group by 1
