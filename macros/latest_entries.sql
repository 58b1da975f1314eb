{#
    The newest version of each premium or claim, for the days in the window. `entries` names a CTE of valid staging rows.

    A merge cannot delete. So when a correction moves an entry to another day, the old day keeps a row, with is_moved
    set and an amount of 0.
#}
{% macro latest_entries(entries, id_column, window) -%}
    with versions as (

        -- The values break a tie, and not the time of arrival, so that a second delivery cannot change the winner.
        select
            *,
            row_number() over (
                partition by {{ id_column }}
                order by updated_at desc, booked_on desc, amount desc, policy_id desc
            ) as recency
        from {{ entries }}

    ),

    versions_in_window as (

        select
            *,
            min(recency) over (partition by {{ id_column }}, booked_on) as newest_of_day
        from versions
        where booked_on >= {{ window.start }} and booked_on < {{ window.end }}

    )

    select
        {{ id_column }},
        booked_on,
        policy_id,
        cast(case when recency > 1 then 0 else amount end as decimal(12, 2)) as amount,
        recency > 1 as is_moved,
        updated_at
    from versions_in_window
    where recency = newest_of_day
{%- endmacro %}
