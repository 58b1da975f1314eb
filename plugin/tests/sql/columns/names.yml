- case: names fold to upper case
  in: snowflake
  sql: select email, name as Who, id as "Id" from people
  gives: EMAIL < people.email; WHO < people.name; Id < people.id
  exact: yes

- case: names fold to lower case
  in: postgres
  sql: select EMAIL, name as Who, id as "Id" from people
  gives: email < people.email; who < people.name; Id < people.id
  exact: yes

- case: names keep their case
  in: bigquery spark databricks
  sql: select EMAIL, name as `Who` from people
  gives: EMAIL < people.email; Who < people.name
  exact: yes

- case: a column keeps its table's spelling
  in: duckdb
  sql: select EMAIL, name as Who from PEOPLE
  gives: email < people.email; Who < people.name
  exact: yes

- case: quotes tell two names apart
  in: snowflake
  sql: select "v" as a, v as b from (select name as "v", email as v from people)
  gives: a < people.name; b < people.email

- case: quotes tell two names apart
  in: postgres
  sql: select "V" as a, V as b from (select name as "V", email as v from people) x
  gives: a < people.name; b < people.email

- case: quotes tell two aliases apart
  in: snowflake
  sql: select name as "v", email as v, "v" as a from people
  gives: v < people.name; V < people.email; a < people.name

- case: quotes tell a column from an alias
  in: snowflake
  sql: select email as "name", "name" as a from people
  gives: name < people.email; a < people.email

- case: quotes that tell two tables apart are not modelled
  in: postgres
  sql: select "T".v from (select name as v from people) t, (select title as v from teams) "T"
  gives: v < ?

- case: quotes do not matter
  in: duckdb trino athena redshift
  sql: select "V" from (select email as v from people) x
  gives: v < people.email

- case: a name with a dot and a space
  in: duckdb postgres snowflake redshift trino athena
  sql: select x."a.b c" from (select email as "a.b c" from people) x
  gives: a.b c < people.email

- case: double quotes are a string
  in: bigquery spark databricks
  sql: select "email" as v from people
  gives: v:string

- case: one pair of backticks
  in: bigquery
  sql: select people.email from `db.main.people`
  gives: email < people.email

- case: a fully qualified column
  in: all but bigquery
  sql: select db.main.people.email from db.main.people
  gives: email < people.email

- case: a function names its column
  in: postgres
  sql: select lower(email), id::text, string_agg(name, ',') over (), now(), case when true then 1 end from people
  gives: lower < people.email; id < people.id; string_agg < people.name; now; case

- case: a subquery or a subscript names its column
  in: postgres
  sql: select (select title from teams), tags[1] from docs
  gives: title < teams.title; tags < docs.tags

- case: a date part is no column
  in: snowflake redshift
  sql: select datediff(day, a, b) as n, date_trunc('month', a) as m from raw
  gives: n < raw.a raw.b; m < raw.a

- case: a date part is no column
  in: bigquery
  sql: select date_diff(a, b, day) as n, date_trunc(a, week(monday)) as m, last_day(a, month) as l from raw
  gives: n < raw.a raw.b; m < raw.a; l < raw.a

- case: a column may give the date part
  in: duckdb postgres trino athena
  sql: select date_trunc(name, current_date) as v from people
  gives: v < people.name

- case: a column may give an interval's length
  in: duckdb bigquery
  sql: select current_date + interval (id) day as v from people
  gives: v < people.id

- case: a pseudo-column
  in: bigquery
  sql: select _partitiontime as t from people
  gives: t < people._partitiontime

- case: a file
  in: duckdb
  sql: select a from read_csv('data/x.csv')
  gives: a < data/x.csv.a
  hardcoded: data/x.csv
  runs: no

- case: a file by its name
  in: duckdb
  sql: select * from 'data/x.parquet'
  gives: "*"
  hardcoded: data/x.parquet
  runs: no

- case: a file by its format
  in: spark databricks
  sql: select a from parquet.`/data/x`
  gives: a < parquet./data/x.a

- case: a stage
  in: snowflake
  sql: select $1 as a from @landing/x.csv
  gives: a < landing/x.csv.$1

- case: a table written by hand
  in: all
  sql: select a from other.things
  gives: a < other.things.a
  hardcoded: other.things
  runs: no

- case: time travel
  in: snowflake
  sql: select email from people at (offset => -60)
  gives: email < people.email

- case: time travel
  in: bigquery
  sql: select email from people for system_time as of current_timestamp()
  gives: email < people.email

- case: a comment and a semicolon
  in: all
  sql: /* one; */ select email from people; -- two
  gives: email < people.email

- case: a function before the query
  in: bigquery
  sql: create temp function f(x string) as (lower(x)); select f(email) as v from people
  gives: v < people.email

- case: a variable
  in: bigquery
  sql: declare n int64 default 1; select id + n as v from people
  gives: v < people.id

- case: a variable in the header
  in: bigquery
  sql: select id + n as v from people
  gives: v < people.id
  header: declare n int64 default 1;

- case: a variable filled by a query
  in: bigquery
  sql: declare e string default (select max(email) from people); select e as v
  gives: v < ?

- case: a variable set by a query in the header
  in: bigquery
  sql: select e as v, n
  gives: v < ?; n
  header: declare e string; declare n int64; set e = (select max(email) from people);

- case: a session variable set by a query
  in: snowflake
  sql: select $e as v, $n as n
  gives: v < ?; n
  header: set e = (select max(email) from people); set n = 1;

- case: a variable set by a query
  in: duckdb
  sql: select getvariable('e') as v
  gives: v < ?
  header: set variable e = (select max(email) from people);

- case: a function that reads a table
  in: bigquery
  sql: select f(id) as v from orders
  gives: v < ?
  header: create temp function f(x int64) as ((select max(email) from people where id = x));

- case: a temporary table
  in: bigquery duckdb snowflake postgres
  sql: create temp table x as select email as v from people; select * from x
  gives: v < people.email
  runs: no

- case: a temporary table with a column list
  in: postgres
  sql: create temp table x (w) as select email from people; select * from x
  gives: w < people.email

- case: a temporary table that changes
  in: bigquery
  sql: create temp table x as select name from people; insert into x select email from people; select * from x
  gives: "*"
  error: its script changes a temporary table, which is not modelled

- case: no query
  in: all
  sql: delete from people
  gives: "*"
  error: its SQL does not end in a query
  runs: no

- case: a column may give the time zone
  in: duckdb postgres trino athena
  sql: select current_timestamp at time zone name as v from people
  gives: v < people.name

- case: a column may give a date difference's part
  in: duckdb
  sql: select date_diff(name, current_date, current_date) as v from people
  gives: v < people.name

- case: a date part named like a column
  in: duckdb postgres snowflake
  sql: select date_trunc('month', at) as v from (select name as month, current_date as at from people) x
  gives: v
  runs: no

- case: a name with a space and a number
  in: duckdb
  sql: select "1 a" from (select email as "1 a" from people)
  gives: 1 a < people.email

- case: DECODE and IFF
  in: snowflake
  sql: select decode(id, 1, name, email) as v, iff(id > 1, name, null) as w, nvl2(email, name, '') as x from people
  gives: v < people.id people.name people.email; w < people.id people.name; x < people.email people.name
