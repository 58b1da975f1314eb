{# The var `now` as a SQL timestamp in UTC. Parsing it keeps anything else out of the SQL. #}
{% macro injected_now() -%}
    {%- set now = modules.datetime.datetime.fromisoformat(var('now') | string | replace('Z', '+00:00')) -%}
    {%- set utc = now.astimezone(modules.pytz.utc) if now.tzinfo else now -%}
    timestamp '{{ utc.strftime("%Y-%m-%d %H:%M:%S") }}'
{%- endmacro %}


{% macro injected_today() -%}
    cast({{ injected_now() }} as date)
{%- endmacro %}


{# Whether a row was loaded too long after the date that it would change. #}
{% macro is_too_late(dated_on) -%}
    cast(loaded_at as date) - interval '{{ var("max_lateness_days") | int }}' day > {{ dated_on }}
{%- endmacro %}


{# How many days back a row that is not too late can still change the facts. #}
{% macro open_days() -%}
    {{ return(var('max_lateness_days') | int + var('max_load_delay_days') | int) }}
{%- endmacro %}


{# Replaces dbt's own, so that `dbt source freshness` measures age from the injected now. #}
{% macro collect_freshness(source, loaded_at_field, filter) %}
    {% call statement('collect_freshness', fetch_result=true, auto_begin=false) -%}
        select max({{ loaded_at_field }}) as max_loaded_at, {{ injected_now() }} as snapshotted_at
        from {{ source }}
        {% if filter %} where {{ filter }} {% endif %}
    {%- endcall %}
    {{ return(load_result('collect_freshness')) }}
{% endmacro %}
