_incremental: &incremental {materialized: incremental, unique_key: [id, dt], meta: {partition_by: dt}}
_by_id: &by_id {<<: *incremental, unique_key: id}
_append: &append {materialized: incremental, meta: {partition_by: dt}}
_microbatch: &microbatch {materialized: incremental, incremental_strategy: microbatch, event_time: dt}
_staging: &staging
  stg: {sql: "select id, seen_at, seen_at::date as seen_on from $visits", materialized: view}
_budget: &budget {meta: {scan_budget: 1000}}


# Constants
no-filter:
  sql: select id from $events
  is: fail missing-filter
upper-bound:
  sql: select id from $events where dt < date '2026-03-01'
  is: fail missing-filter
  says: only an upper bound
lower-bound:
  sql: select id from $events where dt >= current_date - 3
  is: pass
never-true:
  sql: select id from $events where 1 = 0
  is: pass
or-false:
  sql: select id from $events where dt >= date '2026-03-01' or 1 = 0
  is: pass
or-another-column:
  sql: select id from $events where dt >= date '2026-03-01' or id = 1
  is: fail unprunable-filter
  says: each side of the OR
month-repeats:
  sql: select id from $events where month(dt) = 3
  is: fail unprunable-filter
  says: inside month()
unknown-function:
  sql: select id from $events where my_macro(dt) < 3
  is: unverified unprunable-filter
cast-at-the-scan:
  sql: select id from $visits where seen_at::date >= date '2026-03-01'
  is: pass
cast-above-a-cte:
  sql: with v as (select * from $visits) select id from v where seen_at::date >= date '2026-03-01'
  is: fail unprunable-filter
  says: compare the bare seen_at
cast-above-a-view:
  sql: select id from $stg where seen_at::date >= date '2026-03-01'
  upstream: *staging
  is: fail unprunable-filter
cast-in-a-view:
  sql: select id from $stg where seen_on >= date '2026-03-01'
  upstream: *staging
  is: pass
cast-to-its-own-type:
  sql: with e as (select * from $events) select id from e where dt::date >= date '2026-03-01'
  is: pass
now-at-the-scan:
  sql: select id from $visits where seen_at >= now() - interval 3 day
  is: pass
now-above-a-cte:
  sql: with v as (select * from $visits) select id from v where seen_at >= now() - interval 3 day
  is: fail unprunable-filter
  says: cast the bound
now-cast-above-a-cte:
  sql: with v as (select * from $visits) select id from v where seen_at >= (now() - interval 3 day)::timestamp
  is: pass
text-on-a-table:
  sql: select id from $events where dt::text >= '2026-03-01'
  is: fail unprunable-filter
text-on-files:
  sql: select id from $lake where dt::text >= '2026-03-01'
  is: pass
function-of-an-external-model:
  sql: select id from $out where dt + 1 >= date '2026-03-01'
  upstream: {out: {sql: "select 1 as id, current_date as dt", materialized: external, options: {partition_by: dt}}}
  is: fail unprunable-filter

# Watermarks
watermark:
  sql: select id, dt from $events {% if is_incremental() %} where dt >= (select max(dt) from $this) {% endif %}
  config: *incremental
  is: pass
watermark-coalesced-inside:
  sql: select id, dt from $events {% if is_incremental() %} where dt >= (select coalesce(max(dt), '1900-01-01') from $this) {% endif %}
  config: *incremental
  is: pass
watermark-coalesced-outside:
  sql: select id, dt from $events {% if is_incremental() %} where dt >= coalesce((select max(dt) from $this), '1900-01-01') {% endif %}
  config: *incremental
  is: pass
watermark-by-order-and-limit:
  sql: select id, dt from $events {% if is_incremental() %} where dt >= (select dt from $this order by dt desc limit 1) {% endif %}
  config: *incremental
  is: pass
watermark-less-days:
  sql: select id, dt from $events {% if is_incremental() %} where dt >= (select max(dt) from $this) - 3 {% endif %}
  config: *incremental
  is: pass
watermark-less-an-interval:
  sql: select id, dt from $events {% if is_incremental() %} where dt >= (select max(dt) - interval 3 day from $this) {% endif %}
  config: *incremental
  is: fail unprunable-filter
  says: cast the bound to the type of dt
watermark-cast-back:
  sql: select id, dt from $events {% if is_incremental() %} where dt >= (select (max(dt) - interval 3 day)::date from $this) {% endif %}
  config: *incremental
  is: pass
watermark-of-a-timestamp:
  sql: select id, seen_at from $visits {% if is_incremental() %} where seen_at >= (select max(seen_at) - interval 3 day from $this) {% endif %}
  config: {materialized: incremental}
  is: pass
watermark-with-no-types:
  sql: select id, dt from $untyped {% if is_incremental() %} where dt >= (select max(dt) from $this) {% endif %}
  config: *incremental
  is: pass
lookback-with-no-types:
  sql: select id, dt from $untyped {% if is_incremental() %} where dt >= (select max(dt) - interval 3 day from $this) {% endif %}
  config: *incremental
  is: unverified unprunable-filter
  says: data_type
watermark-in-a-cte:
  sql: with w as (select max(dt) as since from $this) select id, dt from $events cross join w where dt >= w.since
  config: *incremental
  is: pass
watermark-in-a-cte-less-an-interval:
  sql: with w as (select max(dt) - interval 3 day as since from $this) select id, dt from $events, w where dt >= since
  config: *incremental
  is: fail unprunable-filter
watermark-through-a-cast:
  sql: select id, seen_on as dt from $stg {% if is_incremental() %} where seen_on >= (select max(dt) from $this) {% endif %}
  config: *incremental
  upstream: *staging
  is: fail unprunable-filter
  says: compare the bare seen_at
watermark-or-empty:
  sql: select id, dt from $events {% if is_incremental() %} where dt >= (select max(dt) from $this) or (select max(dt) from $this) is null {% endif %}
  config: *incremental
  is: fail unprunable-filter
  says: coalesce
watermark-on-another-column:
  sql: select id, dt, loaded_at from $events {% if is_incremental() %} where loaded_at > (select max(loaded_at) from $this) {% endif %}
  config: *incremental
  is: fail missing-filter
watermark-above-grouping:
  sql: select * from (select dt, min(id) as id from $events group by dt) {% if is_incremental() %} where dt >= (select max(dt) from $this) {% endif %}
  config: *incremental
  is: unverified unprunable-filter
  says: move the filter
watermark-from-another-partitioned-table:
  sql: select id from $events where dt >= (select max(dt) from $clicks)
  is: fail missing-filter
  says: raw.clicks

# Joins
anti-join-with-itself:
  sql: select id, dt from $events where dt >= date '2026-03-01' {% if is_incremental() %} and id not in (select id from $this) {% endif %}
  config: *append
  is: fail missing-filter
  says: reads all of m
bounded-anti-join-with-itself:
  sql: select id, dt from $events e where dt >= date '2026-03-01' {% if is_incremental() %} and not exists (select 1 from $this t where t.id = e.id and t.dt >= date '2026-03-01') {% endif %}
  config: *append
  is: pass
left-anti-join-with-itself:
  sql: select e.id, e.dt from $events e left join $this t on t.id = e.id where e.dt >= date '2026-03-01' and t.dt is null
  config: *append
  is: fail missing-filter
  says: reads all of m
bound-across-a-join:
  sql: select e.id from $events e join $clicks c on c.dt = e.dt where e.dt >= date '2026-03-01'
  is: pass
days-of-recent-orders:
  sql: select id from $events where dt in (select ordered_on from $orders where ordered_on >= date '2026-03-01')
  is: unverified unprunable-filter
days-of-all-orders:
  sql: select id from $events where dt in (select ordered_on from $orders)
  is: fail unprunable-filter
days-of-large-orders:
  sql: select id from $events where dt in (select ordered_on from $orders where amount > 10 * 100)
  is: fail unprunable-filter
correlated-exists:
  sql: select id from $events e where exists (select 1 from $orders o where o.ordered_on = e.dt)
  is: unverified unprunable-filter
window-by-a-coarser-column:
  sql: select id from (select id, dt, rank() over (partition by m order by id) from (select *, date_trunc('month', dt) as m from $events)) where dt >= date '2026-03-01'
  is: fail unprunable-filter
  says: window

# The destination of a merge
merge-by-id:
  sql: &recent select id, dt from $events where dt >= date '2026-03-01'
  config: *by_id
  is: fail unbounded-merge
merge-by-id-and-day:
  sql: *recent
  config: *incremental
  is: pass
bare-predicate:
  sql: *recent
  config: {<<: *by_id, incremental_predicates: ["dt >= current_date - 3"]}
  is: pass
predicate-as-one-string:
  sql: *recent
  config: {<<: *by_id, unique_key: [id], incremental_predicates: "DBT_INCREMENTAL_TARGET.dt >= current_date - 3 -- late rows"}
  is: pass
predicate-on-this:
  sql: *recent
  config: {<<: *by_id, incremental_predicates: ["{{ this }}.dt >= (select max(dt) - 3 from {{ this }})"]}
  is: pass
predicate-on-another-column:
  sql: *recent
  config: {<<: *by_id, incremental_predicates: ["DBT_INTERNAL_DEST.id > 5"]}
  is: fail unbounded-merge
predicate-on-the-batch:
  sql: *recent
  config: {<<: *by_id, incremental_predicates: ["DBT_INTERNAL_SOURCE.dt >= current_date - 3"]}
  is: fail unbounded-merge
unreadable-predicate:
  sql: *recent
  config: {<<: *by_id, incremental_predicates: ["dt >= {{ var('since') }}"]}
  is: unverified unbounded-merge
  says: could not be read
merge-within-budget:
  sql: *recent
  config: {<<: *by_id, meta: {partition_by: dt, scan_budget: 1000}}
  bytes: 10
  is: pass

# Microbatch
batch-of-a-timed-source:
  sql: select id, dt from $timed
  config: *microbatch
  is: pass
batch-with-no-event-time:
  sql: select id, dt from $events
  config: *microbatch
  is: fail missing-filter
  says: give raw.events an event_time
batch-with-its-own-filter:
  sql: select id, dt from $events where dt >= date '2026-03-01'
  config: *microbatch
  is: pass
batch-by-another-column:
  sql: select id, dt from $mistimed
  config: *microbatch
  is: fail unprunable-filter
  says: event_time of raw.mistimed
batch-through-a-timed-view:
  sql: select id, day as dt from $stg
  config: *microbatch
  upstream: {stg: {sql: "select id, dt as day from $events", materialized: view, event_time: day}}
  is: pass
batch-through-an-untimed-view:
  sql: select id, dt from $stg
  config: *microbatch
  upstream: {stg: {sql: select * from $timed, materialized: view}}
  is: fail missing-filter
  says: give stg an event_time
rendered-source:
  sql: select id, dt from $timed
  config: {<<: *microbatch, fields: {raw_code: "select id, dt from {{ source('raw', 'timed').render() }}"}}
  is: fail missing-filter
rendered-version:
  sql: select id, dt from $stg
  config: {<<: *microbatch, fields: {raw_code: "select id, dt from {{ ref('stg', v='2').render() }}"}}
  upstream: {stg: {sql: select * from $events, materialized: view, event_time: dt, fields: {version: 2}}}
  is: fail missing-filter
another-parent-rendered:
  sql: select id, dt from $timed join $orders using (id)
  config: {<<: *microbatch, fields: {raw_code: "{{ source('raw', 'timed') }} {{ source('raw', 'orders').render() }}"}}
  is: pass
rendered-through-a-variable:
  sql: select id, dt from $timed
  config: {<<: *microbatch, fields: {raw_code: "{% set t = source('raw', 'timed') %} select id, dt from {{ t.render() }}"}}
  is: unverified unprunable-filter

# What cannot be seen
unseen-branch:
  sql: select id, dt from $events {% if is_incremental() %} where dt >= (select max(dt) from $this) {% endif %}
  config: {<<: *incremental, shows: full_refresh}
  is: unverified missing-filter
  says: weir init
unseen-branch-only-adds-a-filter:
  sql: select id, dt from $events where dt >= date '2026-03-01' {% if is_incremental() %} and id > 5 + 5 {% endif %}
  config: {<<: *incremental, shows: full_refresh}
  is: pass
unseen-branch-replaces-the-filter:
  sql: select id, dt from $events {% if is_incremental() %} where id > 5 {% else %} where dt >= date '2026-03-01' {% endif %}
  config: {<<: *incremental, shows: full_refresh}
  is: unverified missing-filter
not-compiled:
  sql: select id from $events where dt >= date '2026-03-01'
  config: {shows: null}
  is: unverified missing-filter
unreadable-view:
  sql: select id from $stg where dt >= date '2026-03-01'
  upstream: {stg: {sql: select from from $events (, materialized: view}}
  is: unverified missing-filter
unreadable-table:
  sql: select id from $stg
  upstream: {stg: {sql: select from from $events (}}
  is: pass
python-model:
  sql: return $events
  config: {fields: {language: python}}
  is: unverified missing-filter
  says: Python
python-model-of-a-plain-table:
  sql: return $orders
  config: {fields: {language: python}}
  is: pass

# Accepting a full scan
waived:
  sql: select id from $events
  config: {meta: {waive: [{rule: partition/missing-filter, reason: All of history, owner: growth, until: "2999-01-01"}]}}
  is: waived missing-filter
waiver-expired:
  sql: select id from $events
  config: {meta: {waive: [{rule: partition/missing-filter, reason: All of history, owner: growth, until: "2020-01-01"}]}}
  is: fail missing-filter
budget-verified:
  sql: select id from $events
  config: *budget
  bytes: 1000
  is: pass
budget-exceeded:
  sql: select id from $events
  config: *budget
  bytes: 1001
  is: fail missing-filter
budget-with-no-dry-run:
  sql: select id from $events
  config: *budget
  is: unverified missing-filter
  says: not verified
budget-with-an-unknown-figure:
  sql: select id from $events
  config: *budget
  bytes: 0
  accuracy: unknown
  is: unverified missing-filter
budget-of-a-parent:
  sql: select id from $stg
  upstream: {stg: {<<: *budget, sql: select * from $events, materialized: view}}
  is: fail missing-filter

# Forms that the generated queries meet only rarely
union-of-a-date-and-a-timestamp:
  sql: select id from (select id, seen_at::date as t from $visits union all select id, seen_at from $visits) u where u.t >= '2026-03-01'
  is: unverified unprunable-filter
  says: wider type
except-in-a-materialized-cte:
  sql: with c as materialized (select id, dt from $events except select id, dt from $clicks) select id from c where dt >= '2026-03-01'
  is: unverified unprunable-filter
list-across-a-join:
  sql: select e.id from $events e join $clicks c on c.dt = e.dt where e.dt in ('2026-03-01', '2026-03-02')
  is: unverified unprunable-filter
now-with-no-types:
  sql: with u as (select * from $untyped) select id from u where dt >= now() - interval 3 day
  is: unverified unprunable-filter
  says: data_type

# A function that could raise an error prunes a table only if every other filter on it reaches the scan too
difference-on-a-table:
  sql: select e.id from $orders o join $visits e on e.id = o.id and date_diff('day', e.seen_at, current_date) <= 1
  is: unverified unprunable-filter
interval-on-a-table:
  sql: select id from $events where dt + interval 1 day >= current_date and (id = 1 or kind = 'a')
  is: unverified unprunable-filter
two-functions-on-a-table:
  sql: select id from $visits where date_trunc('day', seen_at)::date >= current_date
  is: unverified unprunable-filter
difference-on-files:
  sql: select id from $lake where date_diff('day', dt, current_date) <= 1
  is: pass

# A semi join can hide the scan from a watermark
watermark-beside-not-exists:
  sql: select id from $events e where dt >= (select max(ordered_on) from $orders) and not exists (select 1 from $orders o where o.id = e.id)
  is: unverified unprunable-filter
watermark-in-a-view:
  sql: select v.id from $v v join $orders using (id)
  upstream: &watermarked {v: {sql: "select * from $events where dt >= (select max(ordered_on) from $orders)", materialized: view}}
  is: pass
watermark-in-a-view-below-a-list:
  sql: select id from $v where id in (select id from $orders)
  upstream: *watermarked
  is: unverified unprunable-filter
watermark-and-a-constant-below-a-list:
  sql: select id from $v where id in (select id from $orders) and dt >= current_date - 9
  upstream: *watermarked
  is: pass
watermark-of-a-timestamp-and-no-type:
  sql: select id from $untyped where dt >= (select max(ordered_on)::timestamp from $orders)
  is: unverified unprunable-filter
watermark-of-no-known-type:
  sql: select id from $events where dt >= (select max(marked) from $orders)
  is: unverified unprunable-filter

# A fixed start that may keep every partition
since-1900:
  sql: select id from $events where dt >= '1900-01-01' and dt <= current_date
  is: unverified unprunable-filter
since-minus-infinity:
  sql: select id from $events where dt >= date '-infinity'
  is: unverified unprunable-filter
since-the-epoch-in-an-incremental-model:
  sql: select id, dt from $events where dt >= 'epoch'
  config: *incremental
  is: unverified unprunable-filter
since-the-year-2000:
  sql: select id from $events where year(dt) >= 2000
  is: unverified unprunable-filter
all-of-time:
  sql: select id from $events where dt between date '1970-01-01' and date '2999-12-31'
  is: unverified unprunable-filter
one-old-year:
  sql: select id from $events where dt >= '2015-01-01' and dt < '2016-01-01'
  is: pass
one-old-day:
  sql: select id from $events where dt = '2015-01-01'
  is: pass
old-or-recent:
  sql: select id from $events where dt >= '2000-01-01' or dt = current_date
  is: unverified unprunable-filter
old-start-and-a-recent-one-above:
  sql: select id from (select * from $events where dt >= '2000-01-01') where dt >= greatest(date '2000-01-01', current_date - 3)
  is: pass
old-start-written-in-an-incremental-model:
  sql: select id, dt from $events where dt >= date '2000-01-01' {% if is_incremental() %} and id > 5 {% endif %}
  config: *append
  is: unverified unprunable-filter
old-start-from-a-var:
  sql: select id, dt from $events where dt >= '2000-01-01'
  config: {<<: *append, fields: {raw_code: "select id, dt from events where dt >= '{{ var('start') }}'"}}
  is: unverified unprunable-filter
old-start-from-a-window:
  sql: select id, dt from $events where dt >= date '1999-12-29'
  config: {<<: *append, fields: {raw_code: "select id, dt from events where dt >= {{ window.start }}"}}
  is: pass
old-start-in-a-view:
  sql: select id, dt from $v
  config: *append
  upstream: {v: {sql: "select * from $events where dt >= '2000-01-01'", materialized: view}}
  is: unverified unprunable-filter

# Other plans in which a filter does not reach the scan
extract-year-on-a-table:
  sql: select id from $events where extract(year from dt) = 2026
  is: unverified unprunable-filter
truncated-between:
  sql: select id from $events where date_trunc('month', dt) between date '2026-03-01' and current_date
  is: unverified unprunable-filter
cast-between:
  sql: select id from $visits where seen_at::date between date '2026-03-01' and current_date
  is: pass
above-a-correlated-subquery:
  sql: select id from (select * from $events e where kind = 'a' and exists (select 1 from $orders o where o.id > e.id)) where dt >= current_date
  is: unverified unprunable-filter
watermark-beside-a-plain-join:
  sql: select e.id from $events e left join $orders o on o.id = e.id where kind = 'a' and dt >= (select max(ordered_on) from $orders)
  is: pass
watermark-beside-a-filter-on-both-tables:
  sql: select e.id from $events e join $orders o on o.id = e.id where e.id + amount > 3 and dt >= (select max(ordered_on) from $orders)
  is: unverified unprunable-filter
watermark-above-a-join:
  sql: select id from (select e.*, amount + 1 as due from $events e join $orders o on o.id = e.id) where due > 3 and dt >= (select max(ordered_on) from $orders)
  is: unverified unprunable-filter
above-a-window-on-a-table:
  sql: select id from (select *, rank() over (partition by dt order by id) from $events) where dt >= current_date
  is: pass
above-a-window-on-files:
  sql: select id from (select *, rank() over (partition by dt order by id) from $lake) where dt >= current_date and id = 1
  is: unverified unprunable-filter
truncated-in-a-cte:
  sql: with v as (select id, date_trunc('week', seen_at) as week from $visits) select id from v where week >= date '2026-03-01'
  is: unverified unprunable-filter
above-except:
  sql: select id from (select id, dt from $events except select id, dt from $clicks) where dt >= current_date
  is: unverified unprunable-filter
watermark-above-a-union:
  sql: select id from (select id, dt from $events union all select id, dt from $clicks) where dt >= (select max(ordered_on) from $orders)
  is: unverified unprunable-filter
across-a-semi-join:
  sql: select e.id from $events e semi join $clicks c on c.dt = e.dt where e.dt between date '2026-03-01' and current_date
  is: unverified unprunable-filter
since-a-date-made-from-its-parts:
  sql: select id from $events where dt >= make_date(1900, 1, 1)
  is: unverified unprunable-filter
since-a-date-with-no-leading-zeros:
  sql: select id from $events where dt >= '1900-1-1'
  is: unverified unprunable-filter
since-the-earlier-of-today-and-1900:
  sql: select id from $events where dt >= least(current_date, date '1900-01-01')
  is: unverified unprunable-filter
since-1900-in-a-subquery:
  sql: select id from $events where dt >= (select date '1900-01-01')
  is: unverified unprunable-filter
since-a-recent-date-that-falls-back-on-1900:
  sql: select id from $events where dt >= coalesce(cast('2026-01-01' as date), '1900-01-01')
  is: pass
since-the-later-of-1900-and-a-recent-date:
  sql: select id from $events where dt >= greatest(date '1900-01-01', date '2026-01-01')
  is: pass
