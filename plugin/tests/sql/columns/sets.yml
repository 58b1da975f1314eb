- case: UNION ALL goes by position
  in: all
  sql: select name, email from people union all select title, title as name from teams
  gives: name:text < people.name teams.title; email < people.email teams.title
  rows: ''

- case: UNION DISTINCT chooses rows
  in: all but redshift
  sql: select name from people union distinct select title from teams
  gives: name < people.name teams.title
  rows: people.name teams.title

- case: INTERSECT
  in: all but bigquery
  sql: select name from people intersect select title from teams
  gives: name < people.name teams.title

- case: EXCEPT takes values from the left
  in: all but bigquery
  sql: select name from people except select title from teams
  gives: name < people.name
  rows: people.name teams.title

- case: EXCEPT DISTINCT
  in: bigquery
  sql: select name from people except distinct select title from teams
  gives: name < people.name

- case: MINUS
  in: snowflake redshift spark databricks
  sql: select name from people minus select title from teams
  gives: name < people.name

- case: EXCEPT widens the type
  in: duckdb
  sql: select id from people except select amount from orders
  gives: id:double < people.id

- case: INTERSECT binds tighter than EXCEPT
  in: duckdb postgres trino athena spark databricks snowflake redshift
  sql: select name from people except select title from teams intersect select status from orders
  gives: name < people.name

- case: mixed operators
  in: all but bigquery
  sql: select name from people except select title from teams union all select status from orders
  gives: name < people.name orders.status

- case: branches in brackets
  in: all
  sql: >-
    (select name from people) union all ((select title from teams) union all (select status from orders))
  gives: name < people.name teams.title orders.status

- case: a CTE over a union
  in: all
  sql: >-
    with x as (select email from people) select * from x union all select title from teams union all select * from x
  gives: email < people.email teams.title

- case: a CTE inside a branch
  in: duckdb postgres bigquery snowflake trino athena
  sql: >-
    (with x as (select email from people) select * from x) union all (with x as (select title from teams) select *
    from x)
  gives: email < people.email teams.title

- case: NULL takes the other type
  in: all
  sql: select null as x from people union all select title from teams
  gives: x:text < teams.title

- case: a limited union
  in: all
  sql: select name from people union all select title from teams order by name limit 1
  gives: name < people.name teams.title
  rows: people.name teams.title

- case: BY NAME
  in: duckdb snowflake
  sql: select name, email from people union all by name select title as email, team_id from teams
  gives: name < people.name; email < people.email teams.title; team_id < teams.team_id

- case: BY NAME with the same columns
  in: bigquery
  sql: select name, email from people union all by name select title as email, 'x' as name from teams
  gives: name < people.name; email < people.email teams.title

- case: INNER BY NAME
  in: bigquery
  sql: select name, email from people inner union all by name select title as email, team_id from teams
  gives: email < people.email teams.title

- case: LEFT BY NAME
  in: bigquery
  sql: select name, email from people left union all by name select title as email, team_id from teams
  gives: name < people.name; email < people.email teams.title

- case: FULL BY NAME ON
  in: bigquery
  sql: >-
    select name, email from people full union all by name on (team_id, email) select title as email, team_id from
    teams
  gives: team_id < teams.team_id; email < people.email teams.title

- case: CORRESPONDING
  in: bigquery trino athena
  sql: select name, email from people union all corresponding select title as email, team_id from teams
  gives: email < people.email teams.title

- case: by name, then by position
  in: duckdb
  sql: select name from people union all by name select title from teams union all select status, 'x' from orders
  gives: name < people.name orders.status; title < teams.title

- case: unknown columns by position
  in: all
  sql: select id, name from people union all select * from raw2
  gives: id < ?; name < ?

- case: unknown columns on both sides
  in: all
  sql: select c from (select * from raw2 union all select * from raw2 r) x
  gives: c < ?

- case: unknown columns by name
  in: duckdb snowflake
  sql: select name from people union all by name select * from raw
  gives: name < ?; *

- case: different widths
  in: all
  sql: select name from people union all select * from teams
  gives: name < ?
  runs: no

- case: structs are matched by position
  in: bigquery spark databricks trino athena
  sql: select x.c.email from (select contact as c from docs union all select backup from docs) x
  gives: email < docs.contact docs.backup

- case: VALUES
  in: all but bigquery redshift
  sql: select * from (values (1, 'a'), (2, 'b')) as v (n, s)
  gives: n:int; s:text

- case: VALUES with no names
  in: duckdb
  sql: select * from (values (1, 'a'))
  gives: col0; col1

- case: VALUES with no names
  in: postgres snowflake
  sql: select * from (values (1, 'a')) v
  gives: column1; column2

- case: VALUES with no names
  in: spark databricks
  sql: select * from values (1, 'a')
  gives: col1; col2

- case: a recursive CTE
  in: all but athena
  sql: >-
    with recursive r as (select id, name as path from people union all select p.id, concat(r.path, p.email) from r
    join people p on p.team_id = r.id) select path from r
  gives: path < people.name people.email

- case: a recursive CTE that rotates its columns
  in: duckdb postgres snowflake trino athena redshift
  sql: >-
    with recursive r (a, b, c, n) as (select name, email, 'x', 1 from people union all select b, c, a, n + 1 from r
    where n < 5) select c, n from r
  gives: c < people.name people.email; n

- case: recursion with no keyword
  in: snowflake
  sql: with r as (select name, email from people union all select email, name from r) select name from r
  gives: name < people.name people.email

- case: a recursive CTE keeps its anchor's type
  in: duckdb
  sql: with recursive r as (select 1 as n union all select n + 1::bigint from r where n < 3) select n from r
  gives: n

- case: RECURSIVE with a plain CTE
  in: duckdb postgres bigquery
  sql: >-
    with recursive a as (select email from people), b as (select * from a union all select * from a) select * from b
  gives: email < people.email

- case: a later CTE under RECURSIVE hides a table
  in: postgres bigquery
  sql: with recursive a as (select title from teams), teams as (select email as title from people) select * from a
  gives: title < ?

- case: a CTE named like the table that it reads
  in: all
  sql: with people as (select email as name from people) select name from people
  gives: name < people.email

- case: a CTE named like the table, in a union
  in: snowflake
  sql: >-
    with people as (select email from db.main.people union all select name from db.main.people) select email from
    people
  gives: email < people.email people.name

- case: an inner CTE hides an outer one
  in: duckdb postgres bigquery snowflake trino athena spark databricks
  sql: >-
    with x as (select name as v from people) select v from (with x as (select title as v from teams) select v from x)
    y
  gives: v < teams.title

- case: a union as a whole query in brackets
  in: all
  sql: >-
    (select name from people union all select title from teams)
  gives: name < people.name teams.title

- case: a union after INTERSECT in one chain
  in: duckdb postgres
  sql: select name from people union select title from teams except select status from orders
  gives: name < people.name teams.title

- case: recursion in the first branch's place
  in: duckdb
  sql: >-
    with recursive r as (select name, email from people union select title, title from teams union all select email,
    name from r) select name from r
  gives: name < people.name people.email teams.title

- case: a recursive CTE with a cycle mark
  in: postgres
  sql: >-
    with recursive r as (select id from people union all select id from r) cycle id set seen using trail select * from
    r
  gives: id < people.id; *
