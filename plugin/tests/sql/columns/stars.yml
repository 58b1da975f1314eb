- case: a star
  in: all
  sql: select * from teams
  gives: team_id:int < teams.team_id; title:text < teams.title
  rows: ''

- case: a star through CTEs and a subquery
  in: all
  sql: with a as (select * from teams), b as (select * from a) select * from (select * from b) c
  gives: team_id < teams.team_id; title < teams.title

- case: a qualified star
  in: all
  sql: select t.*, p.email from people p join teams t on p.team_id = t.team_id
  gives: team_id < teams.team_id; title < teams.title; email < people.email
  rows: people.team_id teams.team_id

- case: a star qualified by the schema
  in: all but bigquery duckdb
  sql: select main.teams.* from db.main.teams
  gives: team_id < teams.team_id; title < teams.title

- case: a column list on the alias
  in: all but bigquery
  sql: select * from (select name, email from people) as x (a, b)
  gives: a < people.name; b < people.email

- case: a short column list
  in: duckdb postgres
  sql: select * from teams as x (k)
  gives: k < teams.team_id; title < teams.title

- case: a column list on a CTE
  in: all but bigquery
  sql: with x (email, name) as (select name, email from people) select email from x
  gives: email < people.name

- case: EXCLUDE
  in: duckdb snowflake redshift
  sql: select * exclude (email, team_id) from people
  gives: id < people.id; name < people.name

- case: EXCLUDE with no brackets
  in: duckdb snowflake
  sql: select p.* exclude email from people p
  gives: id < people.id; name < people.name; team_id < people.team_id

- case: EXCLUDE after the whole list
  in: redshift
  sql: select *, name as n exclude (id, email, team_id) from people
  gives: name < people.name; n < people.name

- case: EXCLUDE of one table's column
  in: duckdb
  sql: select * exclude (p.team_id, id, email) from people p, teams t
  gives: name < people.name; team_id < teams.team_id; title < teams.title

- case: EXCLUDE of one side of USING
  in: duckdb
  sql: select * exclude (p.team_id, p.id, email) from people p full join teams t using (team_id)
  gives: "*"

- case: EXCEPT
  in: bigquery spark databricks
  sql: select * except (email, team_id) from people
  gives: id < people.id; name < people.name

- case: EXCEPT of a struct's field
  in: spark databricks
  sql: select * except (contact.email) from (select contact from docs)
  gives: contact:struct<city:string> < docs.contact.city

- case: REPLACE
  in: duckdb snowflake bigquery
  sql: select * replace (lower(email) as name) from people
  gives: id < people.id; name < people.email; email < people.email; team_id < people.team_id

- case: REPLACE that swaps
  in: duckdb snowflake bigquery
  sql: select * replace (email as name, name as email) from (select name, email from people)
  gives: name < people.email; email < people.name

- case: RENAME
  in: duckdb snowflake
  sql: select * rename (title as label) from teams
  gives: team_id < teams.team_id; label < teams.title

- case: RENAME that swaps
  in: duckdb snowflake
  sql: select * rename (name as email, email as name) from (select name, email from people)
  gives: email < people.name; name < people.email

- case: REPLACE and then RENAME
  in: snowflake
  sql: select * replace (team_id as title) rename (title as label) from teams
  gives: team_id < teams.team_id; label < teams.team_id

- case: ILIKE
  in: snowflake duckdb
  sql: select * ilike '%ID' from people
  gives: id < people.id; team_id < people.team_id

- case: LIKE
  in: duckdb
  sql: select * like '%am%' from people
  gives: name < people.name; team_id < people.team_id

- case: NOT LIKE
  in: duckdb
  sql: select * not like '%id' from people
  gives: name < people.name; email < people.email

- case: SIMILAR TO is not modelled
  in: duckdb
  sql: select * similar to '.*id' from people
  gives: "*"

- case: COLUMNS with a pattern
  in: duckdb
  sql: select columns('^q') from sales
  gives: q1 < sales.q1; q2 < sales.q2

- case: COLUMNS inside a function
  in: duckdb
  sql: select max(columns(* exclude (shop))) from sales
  gives: q1:int < sales.q1; q2 < sales.q2

- case: COLUMNS with an alias template
  in: duckdb
  sql: select columns('^q') + 1 as "next_\0" from sales
  gives: next_q1 < sales.q1; next_q2 < sales.q2

- case: COLUMNS with a list
  in: duckdb
  sql: select columns(['q2', 'shop']) from sales
  gives: shop < sales.shop; q2 < sales.q2

- case: COLUMNS unpacked
  in: duckdb
  sql: select coalesce(*columns('^q')) as q from sales
  gives: q < sales.q1 sales.q2

- case: COLUMNS with a lambda is not modelled
  in: duckdb
  sql: >-
    select columns(lambda c: c like 'q%') from sales
  gives: "*"

- case: COLUMNS in a filter
  in: duckdb
  sql: select shop from sales where columns('^q') > 0
  gives: shop < sales.shop
  rows: sales.q1 sales.q2

- case: FROM first
  in: duckdb
  sql: from teams
  gives: team_id < teams.team_id; title < teams.title

- case: FROM first with a list
  in: duckdb
  sql: from people select email
  gives: email < people.email

- case: a struct's star
  in: duckdb bigquery spark databricks
  sql: select contact.* from docs
  gives: email:text < docs.contact.email; city < docs.contact.city

- case: a struct's star in brackets
  in: postgres
  sql: select (contact).* from docs
  gives: email < docs.contact.email; city < docs.contact.city

- case: a struct's star with EXCEPT
  in: bigquery
  sql: select d.contact.* except (email) from docs d
  gives: city < docs.contact.city

- case: a row's star with new names
  in: trino athena
  sql: select (contact).* as (a, b) from docs
  gives: a < ?; b < ?

- case: a star in a hash
  in: snowflake spark databricks
  sql: select hash(*) as h from teams
  gives: h < teams.team_id teams.title

- case: a star in an object
  in: snowflake
  sql: select object_construct(*) as o, object_construct_keep_null(t.*) as k from teams t
  gives: o < teams.team_id teams.title; k < teams.team_id teams.title

- case: a star in braces
  in: snowflake
  sql: select {* exclude title} as o from teams
  gives: o < teams.team_id

- case: a star in a struct
  in: spark databricks
  sql: select x.s.title from (select struct(*) as s from teams) x
  gives: title < teams.title

- case: count of a star reads no column
  in: all
  sql: select count(*) as n from raw
  gives: n

- case: count of a qualified star
  in: postgres snowflake
  sql: select count(t.*) as n from teams t
  gives: >-
    n < #teams.team_id #teams.title

- case: a star over unknown columns
  in: all
  sql: select *, 1 as one from raw
  gives: one; *

- case: a name through a star over unknown columns
  in: all
  sql: with x as (select * from raw) select a from x
  gives: a < raw.a

- case: an excluded name does not come back
  in: duckdb snowflake
  sql: select a from (select * exclude (a) from raw)
  gives: a < ?
  runs: no

- case: REPLACE over unknown columns
  in: duckdb snowflake bigquery
  sql: select a, b from (select * replace (b as a) from raw)
  gives: a < raw.b; b < raw.b

- case: RENAME over unknown columns
  in: duckdb snowflake
  sql: select z from (select * rename (a as z) from raw)
  gives: z < raw.a

- case: a hash of unknown columns
  in: snowflake spark databricks
  sql: select hash(*) as h from raw
  gives: h < ?

- case: a column list over unknown columns
  in: all but bigquery
  sql: select y from (select * from raw2) as r (x, y)
  gives: y < ?

- case: duplicate names
  in: duckdb
  sql: select name, email as name, id as name from people
  gives: name < people.name; name_1 < people.email; name_2 < people.id

- case: duplicate names in a subquery
  in: duckdb
  sql: select id_1 from (select * from people, orders)
  gives: id_1 < orders.id

- case: a name that the SQL defines is taken not to be among the unknown ones
  in: all
  sql: select z from (select *, b as z from raw) x
  gives: z < raw.b

- case: a column by position
  in: duckdb
  sql: >-
    select #2 as x from people
  gives: x < people.name

- case: a column by number
  in: snowflake
  sql: select $2 as x, p.$3 as y from people p
  gives: x < people.name; y < people.email

- case: a qualified column by number in a join
  in: snowflake
  sql: select t.$2 as x from people p, teams t
  gives: x < teams.title

- case: a pipe
  in: bigquery
  sql: from people |> where id > 1 |> extend lower(email) as e |> select e, name
  gives: e < people.email; name < people.name

- case: MATCH_RECOGNIZE is not modelled
  in: snowflake trino athena
  sql: >-
    with x as (select id, email from people) select * from x match_recognize (order by id measures first(email) as e
    pattern (a) define a as id > 0)
  gives: "*"

- case: CONNECT BY is not modelled
  in: snowflake
  sql: select name from people start with id = 1 connect by team_id = prior id
  gives: name < ?

- case: a star over a subquery with no alias
  in: duckdb bigquery snowflake spark databricks
  sql: select * from (select name from people), (select title from teams)
  gives: name < people.name; title < teams.title

- case: REPLACE of a name that two tables have
  in: duckdb
  sql: select * replace (title as team_id) from teams, (select team_id from people)
  gives: team_id < teams.title; title < teams.title

- case: RENAME of one table's column
  in: duckdb
  sql: select * rename (p.team_id as k) from teams t, (select team_id from people) p
  gives: team_id < teams.team_id; title < teams.title; k < people.team_id

- case: an outer table's star
  in: duckdb postgres
  sql: select x.* from teams t, lateral (select t.*) x
  gives: team_id < teams.team_id; title < teams.title

- case: an outer table's star, with unknown columns
  in: postgres
  sql: select x.* from raw r, lateral (select r.*) x
  gives: "*"

- case: a pattern with an alias is not modelled
  in: duckdb
  sql: select * like 'q%' as "x_\0" from sales
  gives: "*"

- case: UNPACK
  in: duckdb
  sql: select concat(unpack(columns('^q'))) as v from sales
  gives: v < sales.q1 sales.q2

- case: a star in a list
  in: duckdb
  sql: select [*columns('^q')] as v from sales
  gives: v < sales.q1 sales.q2

- case: a star in struct_pack
  in: duckdb
  sql: select struct_pack(*columns('^q')) as v from sales
  gives: v < sales.q1 sales.q2

- case: a star in an array
  in: spark databricks
  sql: select array(*) as v, concat_ws(',', t.*) as w from teams t
  gives: v:? < teams.team_id teams.title; w < teams.team_id teams.title

- case: a star in an array
  in: snowflake
  sql: select array_construct(*) as v from teams t
  gives: v < teams.team_id teams.title

- case: a star in a struct
  in: spark databricks
  sql: select to_json(struct(t.*, 1 as n)) as v from teams t
  gives: v < teams.team_id teams.title

- case: an aggregate of a star
  in: snowflake
  sql: select hash_agg(*) as v from teams
  gives: v < teams.team_id teams.title
