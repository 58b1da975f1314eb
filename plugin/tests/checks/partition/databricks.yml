merges-by-default:
  sql: &recent select id, dt from $events where dt >= date '2026-03-01'
  config: &merge {materialized: incremental, unique_key: id, partition_by: dt}
  is: fail unbounded-merge
merge-by-day-too:
  sql: *recent
  config: {<<: *merge, unique_key: [id, dt]}
  is: unverified unbounded-merge
predicate:
  sql: *recent
  config: {<<: *merge, incremental_predicates: ["DBT_INTERNAL_DEST.dt >= date_sub(current_date(), 7)"]}
  is: pass
replace-where:
  sql: *recent
  config: {<<: *merge, incremental_strategy: replace_where}
  is: pass
