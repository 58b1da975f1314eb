with digits as (

    select digit from (values (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)) as listed(digit)

)

select cast(date '2020-01-01' + interval '1' day * (a.digit + 10 * b.digit + 100 * c.digit + 1000 * d.digit) as date) as date_day
from digits as a
cross join digits as b
cross join digits as c
cross join digits as d
