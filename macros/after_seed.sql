{#
    dbt does not know that a seed fills a source's table, and would run both at once. A ref at parse time orders them
    and leaves nothing in the SQL. A unit test mocks the source, so it must not ask for the seed.
#}
{% macro after_seed(name) -%}
    {%- if not execute and var('use_seeds', true) and model.resource_type == 'model' -%}
        {%- do ref(name) -%}
    {%- endif -%}
{%- endmacro %}
