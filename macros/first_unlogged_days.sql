{#
    Lets int_delivery_log skip the days that it has already counted. For each source table whose logged days are
    complete, it returns the day after the newest of them.

    The sources are append-only. So if as many rows were loaded before that day as the log has counted, no load has become
    readable late. Both engines answer a bare count(*) from metadata, so this reads only the log and the new rows.
#}
{% macro first_unlogged_days(source_tables) %}
    {%- set staged = {} -%}
    {%- for name in source_tables -%}
        {%- do staged.update({name: ref('stg_' ~ name)}) -%}
    {%- endfor -%}
    {#- A window that was asked for is recomputed whole, as a backfill replaces it with what is selected. -#}
    {%- if not (execute and is_incremental()) or weir_analysis | default(false) or var('weir_start', none) -%}
        {%- do return({}) -%}
    {%- endif -%}

    {#- `dbt compile` must work while a staging view is stale or not built. -#}
    {%- if flags.WHICH not in ('build', 'run', 'run-operation') -%}
        {%- do return({}) -%}
    {%- endif -%}

    {#- An erasure takes rows away, which could hide as many late ones from the count. -#}
    {%- if not weir_is_erased('customer', 'customer_id').startswith('false') -%}
        {%- do staged.pop('customers') -%}
    {%- endif -%}

    {%- set logged = run_query('select source_table, sum(row_count), max(loaded_on) from ' ~ this ~ ' group by 1').rows -%}
    {%- set newest = logged | map(attribute=2) | select | map('string') | list -%}
    {%- if not newest -%}
        {%- do return({}) -%}
    {%- endif -%}
    {%- set day = modules.datetime.date.fromisoformat((newest | max)[:10]) + modules.datetime.timedelta(days=1) -%}

    {%- set counts -%}
        {%- for name, table in staged.items() %}
        select
            '{{ name }}' as source_table,
            (select count(*) from {{ table }}) - (select count(*) from {{ table }} where loaded_at >= date '{{ day }}') as earlier
        {{ 'union all' if not loop.last }}
        {%- endfor -%}
    {%- endset -%}
    {%- set days = {} -%}
    {%- for name, earlier in run_query(counts).rows -%}
        {%- if earlier == logged | selectattr(0, 'eq', name) | sum(attribute=1) -%}
            {%- do days.update({name: "date '" ~ day ~ "'"}) -%}
        {%- endif -%}
    {%- endfor -%}
    {%- do return(days) -%}
{% endmacro %}
