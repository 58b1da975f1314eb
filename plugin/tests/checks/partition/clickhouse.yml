# An adapter with no rules of its own.

constant:
  sql: select id from $events where dt >= '2026-03-01'
  is: pass
no-filter:
  sql: select id from $events
  is: fail missing-filter
subquery:
  sql: select id from $events where dt >= (select max(ordered_on) from $orders)
  is: unverified unprunable-filter
