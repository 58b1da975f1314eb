- case: PIVOT
  in: duckdb bigquery spark databricks redshift
  sql: select * from orders pivot (sum(amount) for status in ('paid', 'due'))
  gives: id < orders.id; paid < orders.amount; due < orders.amount

- case: PIVOT names hold their quotes
  in: snowflake
  sql: select * from orders pivot (sum(amount) for status in ('paid', 'due'))
  gives: ID < orders.id; 'paid' < orders.amount; 'due' < orders.amount
  exact: yes

- case: PIVOT with aliases
  in: duckdb bigquery spark databricks snowflake
  sql: select * from orders pivot (sum(amount) for status in ('paid' as a, 'due' as b))
  gives: id < orders.id; a < orders.amount; b < orders.amount

- case: PIVOT with a column list
  in: snowflake
  sql: select * from orders pivot (sum(amount) for status in ('paid', 'due')) as p (k, a, b)
  gives: k < orders.id; a < orders.amount; b < orders.amount

- case: PIVOT with two measures
  in: duckdb spark databricks
  sql: select * from orders pivot (sum(amount) as s, max(id) as m for status in ('a', 'b'))
  gives: a_s < orders.amount; a_m < orders.id; b_s < orders.amount; b_m < orders.id

- case: PIVOT with two measures
  in: bigquery
  sql: select * from orders pivot (sum(amount) as s, max(id) as m for status in ('a', 'b'))
  gives: s_a < orders.amount; m_a < orders.id; s_b < orders.amount; m_b < orders.id

- case: PIVOT with one named measure
  in: duckdb
  sql: select * from orders pivot (sum(amount) as s for status in ('a'))
  gives: id < orders.id; a_s < orders.amount

- case: PIVOT with one named measure
  in: spark databricks
  sql: select * from orders pivot (sum(amount) as s for status in ('a'))
  gives: id < orders.id; a < orders.amount

- case: PIVOT on numbers
  in: bigquery
  sql: select * from orders pivot (sum(amount) for id in (1, 2))
  gives: status < orders.status; _1 < orders.amount; _2 < orders.amount

- case: PIVOT with a default
  in: snowflake
  sql: select * from orders pivot (sum(amount) for status in ('a' as a) default on null (0))
  gives: id < orders.id; a < orders.amount

- case: PIVOT on ANY
  in: snowflake
  sql: select * from orders pivot (sum(amount) for status in (any order by status))
  gives: id < orders.id; *

- case: the PIVOT statement
  in: duckdb
  sql: pivot orders on status in ('a', 'b') using sum(amount) group by id
  gives: id < orders.id; a < orders.amount; b < orders.amount

- case: the PIVOT statement with no measure
  in: duckdb
  sql: pivot orders on status in ('a')
  gives: id < orders.id; amount < orders.amount; a

- case: the PIVOT statement on the data's values
  in: duckdb
  sql: pivot orders on status using sum(amount)
  gives: id < orders.id; *
  runs: no

- case: a name from a PIVOT on the data's values
  in: duckdb
  sql: select paid from (pivot orders on status using sum(amount))
  gives: paid < orders.amount
  runs: no

- case: PIVOT of unknown columns
  in: duckdb snowflake bigquery spark databricks
  sql: select id, x from raw pivot (max(a) for b in ('x' as x))
  gives: id < raw.id; x < raw.a

- case: UNPIVOT
  in: duckdb snowflake spark databricks redshift
  sql: select * from sales unpivot (v for k in (q1, q2))
  gives: shop < sales.shop; k:text; v:int < sales.q1 sales.q2

- case: UNPIVOT lists its values first
  in: bigquery
  sql: select * from sales unpivot (v for k in (q1, q2))
  gives: shop < sales.shop; v < sales.q1 sales.q2; k:string

- case: UNPIVOT with numbers for labels
  in: bigquery
  sql: select k from sales unpivot (v for k in (q1 as 1, q2 as 2))
  gives: k:int64

- case: UNPIVOT with labels
  in: duckdb spark databricks
  sql: select u.v from sales unpivot include nulls (v for k in (q1 as a, q2 as b)) u
  gives: v < sales.q1 sales.q2

- case: UNPIVOT of pairs
  in: duckdb bigquery spark databricks
  sql: select a, b from people unpivot ((a, b) for k in ((id, name), (team_id, email)))
  gives: a < people.id people.team_id; b < people.name people.email

- case: the UNPIVOT statement
  in: duckdb
  sql: unpivot sales on q1, q2 into name k value v
  gives: shop < sales.shop; k; v < sales.q1 sales.q2

- case: the UNPIVOT statement with COLUMNS
  in: duckdb
  sql: unpivot sales on columns(* exclude (shop))
  gives: shop < sales.shop; name; value < sales.q1 sales.q2

- case: UNPIVOT of an object is not modelled
  in: redshift
  sql: select k, v from docs d, unpivot d.body as v at k
  gives: k < ?; v < ?

- case: UNPIVOT after PIVOT
  in: duckdb
  sql: select k, v from orders pivot (sum(amount) for status in ('a', 'b')) unpivot (v for k in (a, b))
  gives: k; v < orders.amount

- case: PIVOT of a CTE, then a join
  in: duckdb snowflake bigquery
  sql: >-
    with x as (select * from orders) select a, name from x pivot (sum(amount) for status in ('a' as a)) y join people
    using (id)
  gives: a < orders.amount; name < people.name

- case: PIVOT after a join
  in: snowflake
  sql: select a from people p join orders o on p.id = o.id pivot (max(email) for status in ('a' as a))
  gives: a < ?

- case: UNPIVOT after a join
  in: snowflake
  sql: select name from teams t join people p using (team_id) unpivot (name2 for k in (email, title))
  gives: name < people.name

- case: UNPIVOT of unknown columns
  in: duckdb snowflake bigquery spark databricks
  sql: select id, v from raw unpivot (v for k in (a, b))
  gives: id < raw.id; v < raw.a raw.b

- case: the UNPIVOT statement on an expression
  in: duckdb
  sql: unpivot sales on q1 + 1, q2
  gives: shop < sales.shop; name; value < sales.q1 sales.q2

- case: the PIVOT statement with a filter after it
  in: duckdb
  sql: select a from (pivot orders on status in ('a') using max(amount)) where id > 1
  gives: a < orders.amount

- case: the PIVOT statement on two columns
  in: duckdb
  sql: pivot orders on status in ('a'), id in (1, 2) using sum(amount)
  gives: a_1 < orders.amount; a_2 < orders.amount
