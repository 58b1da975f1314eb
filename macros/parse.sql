{#
    Text to typed values. Each gives NULL for what it cannot read, and never fails.
    The pattern comes first because a cast alone is too forgiving: it would round 1.234 and accept 1e3 or 'infinity'.
#}

{% macro spellings() %}
    {%- do return({
        'money': {'pattern': '-?[0-9]{1,10}([.][0-9]{1,2})?', 'example': '1080.20'},
        'date': {'pattern': '[0-9]{4}-[0-9]{2}-[0-9]{2}', 'example': '2026-03-01'},
        'timestamp': {
            'pattern': '[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?Z?',
            'example': '2026-03-01 09:00:00',
        },
        'broker_id': {'pattern': '[0-9]{4}', 'example': '0042'},
    }) -%}
{% endmacro %}


{% macro parse_code(column, pattern) -%}
    case when {{ matches('upper(trim(' ~ column ~ '))', pattern) }} then upper(trim({{ column }})) end
{%- endmacro %}


{% macro parse_money(column) -%}
    case when {{ matches('trim(' ~ column ~ ')', spellings().money.pattern) }}
        then try_cast(trim({{ column }}) as decimal(12, 2)) end
{%- endmacro %}


{% macro parse_date(column) -%}
    case when {{ matches('trim(' ~ column ~ ')', spellings().date.pattern) }}
        then try_cast(trim({{ column }}) as date) end
{%- endmacro %}


{% macro parse_timestamp(column) -%}
    case when {{ matches('trim(' ~ column ~ ')', spellings().timestamp.pattern) }}
        then try_cast(replace(replace(trim({{ column }}), 'T', ' '), 'Z', '') as {{ dbt.type_timestamp() }}) end
{%- endmacro %}


{# Whether the whole text matches a regular expression. #}
{% macro matches(text, pattern) -%}
    {{ adapter.dispatch('matches')(text, pattern) }}
{%- endmacro %}

{% macro default__matches(text, pattern) -%}
    regexp_like({{ text }}, '^({{ pattern }})$')
{%- endmacro %}

{% macro duckdb__matches(text, pattern) -%}
    regexp_full_match({{ text }}, '{{ pattern }}')
{%- endmacro %}
