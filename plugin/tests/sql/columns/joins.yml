- case: USING lists its column first
  in: all but duckdb
  sql: select * from people join teams using (team_id)
  gives: team_id < people.team_id; id < people.id; name < people.name; email < people.email; title < teams.title
  rows: people.team_id teams.team_id

- case: USING keeps its column in place
  in: duckdb
  sql: select * from people join teams using (team_id)
  gives: id < people.id; name < people.name; email < people.email; team_id < people.team_id; title < teams.title

- case: LEFT USING
  in: all
  sql: select team_id from people left join teams using (team_id)
  gives: team_id < people.team_id

- case: RIGHT USING
  in: all
  sql: select team_id from people right join teams using (team_id)
  gives: team_id < teams.team_id

- case: FULL USING
  in: all
  sql: select team_id from people full join teams using (team_id)
  gives: team_id < people.team_id teams.team_id

- case: each side of USING
  in: all but trino athena
  sql: select p.team_id as a, t.team_id as b from people p full join teams t using (team_id)
  gives: a < people.team_id; b < teams.team_id

- case: a chain of FULL USING
  in: all
  sql: select id from people full join orders using (id) full join raw using (id)
  gives: id < people.id orders.id raw.id

- case: the last USING comes first
  in: postgres spark databricks trino athena bigquery redshift
  sql: select * from people join teams using (team_id) join orders using (id)
  gives: >-
    id < people.id; team_id < people.team_id; name < people.name; email < people.email; title < teams.title; amount <
    orders.amount; status < orders.status

- case: USING after a comma
  in: postgres trino athena
  sql: select * from sales, teams a join (select team_id from people) b using (team_id)
  gives: shop < sales.shop; q1 < sales.q1; q2 < sales.q2; team_id < teams.team_id; title < teams.title

- case: USING inside brackets
  in: postgres
  sql: select * from sales cross join (teams a join (select team_id from people) b using (team_id))
  gives: shop < sales.shop; q1 < sales.q1; q2 < sales.q2; team_id < teams.team_id; title < teams.title

- case: USING with two types
  in: postgres trino athena spark databricks
  sql: select id from people join (select amount as id from orders) o using (id)
  gives: id:? < people.id

- case: NATURAL
  in: duckdb postgres snowflake redshift spark databricks
  sql: select team_id, title from people natural full join teams
  gives: team_id < people.team_id teams.team_id; title < teams.title
  rows: people.team_id teams.team_id

- case: NATURAL with unknown columns
  in: duckdb postgres snowflake redshift spark databricks
  sql: select name from people natural full join raw
  gives: name < ?

- case: USING with unknown columns
  in: all
  sql: select id, r.a from raw r left join raw2 using (id)
  gives: id < raw.id; a < raw.a

- case: a name that two unknown tables could have
  in: all
  sql: select a from raw, raw2
  gives: a < ?

- case: a name that a known table has
  in: all
  sql: select email, a from people, raw
  gives: email < people.email; a < raw.a

- case: a name that two tables have
  in: all
  sql: select id from people, orders
  gives: id < ?
  runs: no

- case: a name that the catalog lacks
  in: all
  sql: select phone from people
  gives: phone < people.phone
  runs: no

- case: a name that a CTE lacks
  in: all
  sql: with x as (select id from people) select phone from x
  gives: phone < ?
  runs: no

- case: a self join
  in: all
  sql: select a.name, b.email from people a join people b on a.team_id = b.id
  gives: name < people.name; email < people.email
  rows: people.team_id people.id

- case: joins in brackets
  in: all
  sql: >-
    select o.status, t.title from orders o left join (people p join teams t on p.team_id = t.team_id) on o.id = p.id
  gives: status < orders.status; title < teams.title

- case: joins in brackets with an alias
  in: duckdb postgres
  sql: select j.title, j.email from (people join teams using (team_id)) as j
  gives: title < teams.title; email < people.email

- case: SEMI
  in: duckdb spark databricks
  sql: select * from teams t semi join people p on p.team_id = t.team_id
  gives: team_id < teams.team_id; title < teams.title
  rows: people.team_id teams.team_id

- case: LEFT ANTI
  in: spark databricks
  sql: select * from teams left anti join people using (team_id)
  gives: team_id < teams.team_id; title < teams.title

- case: ASOF
  in: duckdb
  sql: select p.name, o.status from people p asof join orders o on p.id >= o.id
  gives: name < people.name; status < orders.status
  rows: people.id orders.id

- case: ASOF
  in: snowflake
  sql: select o.status from people p asof join orders o match_condition (p.id >= o.id)
  gives: status < orders.status
  rows: people.id orders.id

- case: POSITIONAL
  in: duckdb
  sql: select name, title from people positional join teams
  gives: name < people.name; title < teams.title

- case: LATERAL
  in: duckdb postgres snowflake trino athena spark databricks
  sql: select x.v from people p, lateral (select concat(p.email, title) as v from teams) x
  gives: v < people.email teams.title

- case: LATERAL with a column list
  in: duckdb postgres trino athena
  sql: select v from people p left join lateral (select email) as x (v) on true
  gives: v < people.email

- case: LATERAL with no keyword
  in: duckdb
  sql: select v from people, (select email as v)
  gives: v < people.email

- case: a lateral alias
  in: duckdb snowflake redshift spark databricks
  sql: select lower(email) as e, upper(e) as f from people
  gives: e < people.email; f < people.email

- case: a column outranks a lateral alias
  in: all
  sql: select email as name, name as n from people
  gives: name < people.email; n < people.name

- case: an alias or an unknown column
  in: duckdb snowflake redshift spark databricks
  sql: select a as z, z as y from raw
  gives: z < raw.a; y < ?

- case: an alias of the column itself
  in: duckdb snowflake redshift spark databricks
  sql: select lower(a) as a, upper(a) as y from raw
  gives: a < raw.a; y < raw.a

- case: an alias of the column and of another
  in: duckdb snowflake redshift spark databricks
  sql: select concat(a, b) as a, a as y from raw
  gives: a < raw.a raw.b; y < raw.a

- case: no lateral aliases
  in: bigquery postgres trino athena
  sql: select a as b, b as y from raw
  gives: b < raw.a; y < raw.b

- case: an alias before its expression
  in: duckdb
  sql: >-
    select e: lower(email) from people
  gives: e < people.email

- case: an alias in WHERE
  in: duckdb snowflake
  sql: select lower(email) as e from people where e = 'x'
  gives: e < people.email
  rows: people.email

- case: a correlated subquery
  in: all
  sql: select (select max(title) from teams t where t.team_id = p.team_id) as v from people p
  gives: v:text < teams.title

- case: an outer column in a subquery's value
  in: all but redshift
  sql: select (select max(concat(title, email)) from teams) as v from people
  gives: v < teams.title people.email

- case: the nearer table wins
  in: all
  sql: select (select max(id) from orders) as v from people
  gives: v < orders.id

- case: an outer column or an unknown one
  in: all
  sql: select (select max(email) from raw) as v from people
  gives: v < ?
  runs: no

- case: EXISTS only chooses rows
  in: all
  sql: select name from people p where exists (select title from teams t where t.team_id = p.team_id)
  gives: name < people.name
  rows: people.team_id teams.team_id

- case: IN a subquery
  in: all
  sql: select name in (select title from teams) as v from people
  gives: v:boolean < people.name teams.title

- case: GROUP BY and HAVING
  in: all
  sql: select team_id, count(email) as n, max(name) as m from people group by 1 having min(id) > 0
  gives: >-
    team_id < people.team_id; n:bigint < #people.email; m < people.name
  rows: people.team_id people.id

- case: GROUP BY ALL
  in: duckdb snowflake bigquery spark databricks
  sql: select team_id, max(name) as m from people group by all
  gives: team_id < people.team_id; m < people.name
  rows: people.team_id

- case: ROLLUP by number
  in: duckdb postgres
  sql: select team_id, max(name) as m from people group by rollup (1)
  gives: team_id < people.team_id; m < people.name
  rows: people.team_id

- case: QUALIFY
  in: duckdb snowflake bigquery databricks redshift
  sql: select name from people p qualify row_number() over (partition by email order by id) = 1
  gives: name < people.name
  rows: people.email people.id

- case: DISTINCT ON
  in: duckdb postgres
  sql: select distinct on (team_id) name from people order by team_id, id
  gives: name < people.name
  rows: people.team_id people.id

- case: a window only orders
  in: all
  sql: select lag(name) over (partition by email order by id) as v, rank() over (order by email) as r from people
  gives: v:text < people.name; r

- case: a named window
  in: duckdb postgres bigquery trino athena spark databricks
  sql: select first_value(name) over w as v from people window w as (order by email)
  gives: v < people.name

- case: USING from a table in brackets
  in: duckdb postgres
  sql: >-
    select team_id from (people full join teams using (team_id)) full join (select 1 as team_id) x using (team_id)
  gives: team_id < people.team_id teams.team_id

- case: USING onto a join in brackets
  in: duckdb postgres
  sql: select id from raw2 full join (people full join orders using (id)) using (id)
  gives: id < raw2.id people.id orders.id

- case: USING after a comma takes the nearer table
  in: postgres trino athena
  sql: select * from (select id from people) p, (select id from orders) o left join (select 1 as id) x using (id)
  gives: id < people.id; id < orders.id

- case: an outer column two levels up
  in: duckdb postgres
  sql: select (select (select email)) as v from people
  gives: v < people.email

- case: an outer column in a CTE
  in: duckdb postgres
  sql: select (with x as (select email) select * from x) as v from people
  gives: v < people.email

- case: an outer column in VALUES
  in: duckdb postgres
  sql: select v from people, lateral (values (name), (email)) as x (v)
  gives: v < people.name people.email

- case: ANY
  in: duckdb postgres snowflake
  sql: select name = any (select title from teams) as v from people
  gives: v < people.name teams.title

- case: a union as a value
  in: duckdb postgres
  sql: select (select title from teams union select status from orders limit 1) as v
  gives: v < teams.title orders.status

- case: a lateral alias in a subquery
  in: duckdb
  sql: select lower(email) as e, (select e) as v from people
  gives: e < people.email; v < people.email

- case: a lateral alias's field
  in: spark databricks
  sql: select contact as c, c.email as e from docs
  gives: c < docs.contact; e < docs.contact.email

- case: a lateral alias of a star's RENAME
  in: snowflake
  sql: select * rename (title as z), z as y from teams
  gives: team_id < teams.team_id; z < teams.title; y < teams.title
