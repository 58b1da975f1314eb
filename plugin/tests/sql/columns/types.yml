- case: casts
  in: all
  sql: select cast(name as date) as a, cast(id as decimal(18, 2)) as b, cast(id as boolean) as c from people
  gives: a:date < people.name; b:decimal(18,2) < people.id; c:boolean < people.id

- case: a sum of integers
  in: duckdb
  sql: select sum(id) as v, avg(id) as a from people
  gives: v:hugeint < people.id; a:double < people.id

- case: a sum of integers
  in: postgres redshift spark databricks trino athena bigquery
  sql: select sum(id) as v from people
  gives: v:bigint < people.id

- case: a count by another name
  in: all
  sql: select sum(case when email = 'a' then 1 else 0 end) as v from people
  gives: >-
    v < #people.email

- case: a test for NULL
  in: all
  sql: select email is null as v, case when email = 'a' then 1 end as w from people
  gives: >-
    v:boolean < #people.email; w < people.email

- case: a row number
  in: spark databricks
  sql: select row_number() over (order by id) as n from people
  gives: n:int

- case: a rank
  in: redshift
  sql: select rank() over (order by id) as n from people
  gives: n:?

- case: the greatest few are a list
  in: duckdb
  sql: select max(id, 2) as a, arg_max(name, id, 2) as b, arg_max(name, id) as c from people
  gives: a < people.id; b < people.name; c:text < people.name

- case: NULLIF of two types
  in: postgres
  sql: select nullif(id, amount) as v from orders
  gives: v:? < orders.id orders.amount

- case: NULLIF of one type
  in: all
  sql: select nullif(name, '') as v from people
  gives: v:text < people.name

- case: division is left open
  in: all
  sql: select id / 2 as v from people
  gives: v < people.id

- case: a percentile is one of the values
  in: duckdb postgres snowflake redshift
  sql: select percentile_cont(0.5) within group (order by amount) as v from orders
  gives: v < orders.amount

- case: a list is only ordered
  in: snowflake redshift trino athena
  sql: select listagg(name, ',') within group (order by email) as v from people
  gives: v < people.name

- case: a filtered aggregate
  in: duckdb postgres trino athena spark databricks
  sql: select max(name) filter (where email = 'a') as v from people
  gives: v:text < people.name

- case: an ordered array
  in: duckdb postgres bigquery trino athena
  sql: select array_agg(name order by email) as v from people
  gives: v < people.name

- case: a NULL in a subquery is text
  in: postgres redshift
  sql: select coalesce(x, x) as v from (select null as x) s
  gives: v:?

- case: a default of another type
  in: duckdb postgres
  sql: select lag(id, 1, amount) over (order by id) as v, lag(amount, 1, 0) over (order by id) as w from orders
  gives: v:? < orders.id orders.amount; w:double precision < orders.amount

- case: an array of arrays
  in: postgres
  sql: select array_agg(array[id]) as v from people
  gives: v:int[] < people.id
