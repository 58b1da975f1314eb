# What every case can read, as `$name`.
orders:
  columns: {id: int, amount: int, ordered_on: date}
events:
  columns: {id: int, kind: string, dt: date, loaded_at: timestamp}
  meta: {partition_by: dt}
clicks:
  columns: {id: int, dt: date}
  meta: {partition_by: dt}
visits:
  columns: {id: int, seen_at: timestamp}
  meta: {partition_by: seen_at}
untyped:
  meta: {partition_by: dt}
timed:
  columns: {id: int, dt: date}
  meta: {partition_by: dt}
  event_time: dt
mistimed:
  columns: {id: int, dt: date, loaded_at: timestamp}
  meta: {partition_by: dt}
  event_time: loaded_at
ingested:
  columns: {id: int}
  meta: {partition_by: _PARTITIONTIME}
shards:
  columns: {id: int}
  fields: {identifier: shards_*}
lake:
  columns: {id: int, dt: date}
  meta: {partition_by: dt}
  fields: {relation_name: "read_parquet('lake/*/*.parquet', hive_partitioning = true)"}
logs:
  columns: {id: int, region: string, year: string, month: string, day: string}
  fields: {external: {partitions: [{name: region}, {name: year}, {name: month}, {name: day}]}}
daily:
  columns: {id: int, region: string, day: string}
  meta: {partition_by: [region, day]}
