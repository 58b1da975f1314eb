{# What the models need on PostgreSQL. #}


{% macro postgres__matches(text, pattern) -%}
    ({{ text }} ~ '^({{ pattern }})$')
{%- endmacro %}


{# PostgreSQL has no try_cast, so a pattern first shows that the day and the time exist. #}
{% macro postgres__cast_or_null(text, data_type) -%}
    {%- set fourth = '0[48]|[2468][048]|[13579][26]' -%}
    {%- set leap_day = '([0-9]{2}(' ~ fourth ~ ')|(' ~ fourth ~ ')00)-02-29' -%}
    {%- set other_day = '(?!0000)[0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)' -%}
    {%- set time = '( ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9].*)?' -%}
    {#- A timestamp ends at its microseconds. -#}
    case when {{ matches(text, '(' ~ leap_day ~ '|' ~ other_day ~ ')' ~ time) }}
        then cast(substr({{ text }}, 1, 26) as {{ data_type }}) end
{%- endmacro %}


{% macro postgres__type_double() -%}
    double precision
{%- endmacro %}
