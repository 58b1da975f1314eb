# Each outcome is that of EXPLAIN ANALYZE on PostgreSQL 15, for a table partitioned by range.

clock:
  sql: select id from $events where dt >= now() - interval '3 days'
  is: pass
cast:
  sql: select id from $visits where seen_at::date >= date '2026-03-01'
  is: fail unprunable-filter
cast-to-its-own-type:
  sql: select id from $events where dt::date >= date '2026-03-01'
  is: pass
not-distinct:
  sql: select id from $events where dt is not distinct from date '2026-03-01'
  is: fail unprunable-filter
subquery-of-a-wider-type:
  sql: select id from $events where dt >= (select max(ordered_on) - interval '1 day' from $orders)
  is: pass
subquery-in-an-or:
  sql: select id from $events where dt >= (select max(ordered_on) from $orders) or dt = date '2026-03-01'
  is: pass
joined-watermark:
  sql: select id from $events, (select max(ordered_on) as since from $orders) w where dt >= since
  is: fail unprunable-filter
joined-constant:
  sql: select id from $events, (select date '2026-03-01' as since) w where dt >= since
  is: pass
listed-by-a-subquery:
  sql: select id from $events where dt in (select ordered_on from $orders where ordered_on >= date '2026-03-01')
  is: fail unprunable-filter
range-across-a-join:
  sql: select e.id from $events e join $clicks c on c.dt = e.dt where e.dt >= date '2026-03-01'
  is: fail unprunable-filter
above-a-full-join:
  sql: select e.id from $events e full join $orders o on o.id = e.id where e.dt >= date '2026-03-01'
  is: pass
above-except:
  sql: select id from (select id, dt from $events except select id, dt from $clicks) x where dt >= date '2026-03-01'
  is: fail unprunable-filter
cte-read-once:
  sql: with e as (select * from $events) select id from e where dt >= date '2026-03-01'
  is: pass
cte-read-twice:
  sql: with e as (select * from $events) select id from e where dt >= date '2026-03-01' union all select id from e where dt >= date '2026-03-01'
  is: fail unprunable-filter
  says: read twice
