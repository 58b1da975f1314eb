with digits as (

    select digit from (values (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)) as listed(digit)

),

day_numbers as (

    select units.digit + 10 * tens.digit + 100 * hundreds.digit + 1000 * thousands.digit as day_number
    from digits as units
    cross join digits as tens
    cross join digits as hundreds
    cross join digits as thousands

)

select cast(date '2020-01-01' + interval '1' day * day_number as date) as date_day
from day_numbers
