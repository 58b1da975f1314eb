{# One amount as a share of another, or NULL if that is 0. Engines round a division of decimals in different ways. #}
{% macro ratio(part, whole) -%}
    {%- set double = adapter.dispatch('type_double')() -%}
    cast(cast({{ part }} as {{ double }}) / nullif(cast({{ whole }} as {{ double }}), 0) as {{ double }})
{%- endmacro %}


{# dbt's own type_float() has single precision on some engines. #}
{% macro default__type_double() -%}
    double
{%- endmacro %}
