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
    cast(
        case when {{ matches('trim(' ~ column ~ ')', spellings().money.pattern) }} then trim({{ column }}) end
        as decimal(12, 2)
    )
{%- endmacro %}


{% macro parse_date(column) -%}
    case when {{ matches('trim(' ~ column ~ ')', spellings().date.pattern) }}
        then {{ cast_or_null('trim(' ~ column ~ ')', 'date') }} end
{%- endmacro %}


{% macro parse_timestamp(column) -%}
    {%- set text = "replace(replace(trim(" ~ column ~ "), 'T', ' '), 'Z', '')" -%}
    case when {{ matches('trim(' ~ column ~ ')', spellings().timestamp.pattern) }}
        then {{ cast_or_null(text, dbt.type_timestamp() | trim) }} end
{%- endmacro %}


{# For a date or a timestamp that is spelt as above. It gives NULL if there is no such day or time. #}
{% macro cast_or_null(text, data_type) -%}
    {{ adapter.dispatch('cast_or_null')(text, data_type) }}
{%- endmacro %}

{% macro default__cast_or_null(text, data_type) -%}
    try_cast({{ text }} as {{ data_type }})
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
