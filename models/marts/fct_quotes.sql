{% set funnel_days = 7 %}
{% set window = weir_window('started_on', open_days() + funnel_days, quarantine=false) %}

with events as (

    -- Staging ensures occurred_at <= loaded_at, so no earlier load can matter to a day in the window.
    select * from {{ ref('stg_quote_events') }}
    where loaded_at >= {{ window.start }} and rejection_reason is null

),

starts as (

    select
        quote_id,
        cast(occurred_at as date) as started_on,
        min(visitor_id) as visitor_id,
        min(occurred_at) as started_at
    from events
    where event_name = 'quote_started' and occurred_at >= {{ window.start }} and occurred_at < {{ window.end }}
    group by 1, 2

),

steps as (

    select
        starts.*,
        events.event_name,
        events.occurred_at,
        events.experiment,
        events.variant,
        events.premium,
        -- The values break a tie, and not the time of arrival, so that a second delivery cannot change the winner.
        row_number() over (
            partition by starts.quote_id, starts.started_on, events.event_name
            order by events.occurred_at, events.premium, events.experiment, events.variant
        ) as occurrence
    from starts
    inner join events
        on starts.quote_id = events.quote_id
        and starts.visitor_id = events.visitor_id
        and events.occurred_at >= starts.started_at
        and events.occurred_at < starts.started_at + interval '{{ funnel_days }}' day

)

select
    quote_id,
    started_on,
    visitor_id,
    max(case when event_name = 'price_shown' then occurred_at end) as priced_at,
    max(case when event_name = 'price_shown' then experiment end) as experiment,
    max(case when event_name = 'price_shown' then variant end) as variant,
    max(case when event_name = 'policy_bought' then occurred_at end) as bought_at,
    cast(max(case when event_name = 'policy_bought' then premium end) as decimal(12, 2)) as premium
from steps
-- The filter on started_on removes no row. It names the key's own column, so that a dry run can see what the merge skips.
where occurrence = 1 and started_on >= {{ window.start }}
group by quote_id, started_on, visitor_id
order by started_on
