{# What the models need on Trino. dbt dispatches to these in place of dbt-trino's own. #}


{#
    delete+insert as one MERGE. Trino has no transactions, so between a DELETE and an INSERT readers would find whole
    months missing, and a failed INSERT would leave them so.
#}
{% macro trino__get_incremental_delete_insert_sql(arg_dict) %}
    {%- if not arg_dict.unique_key -%}
        {%- do return(get_incremental_append_sql(arg_dict)) -%}
    {%- endif -%}
    {%- set keys = [arg_dict.unique_key] if arg_dict.unique_key is string else arg_dict.unique_key -%}
    {%- set columns = arg_dict.dest_columns | map(attribute='quoted') | list -%}

    merge into {{ arg_dict.target_relation }} as DBT_INTERNAL_DEST
    using (
        {#- One row for each key deletes. The delivered rows have no key to match by, and so are inserted. #}
        select distinct
            true as weir_deletes
            {%- for key in keys %}, {{ key }} as weir_key_{{ loop.index }}{% endfor %}
            {%- for column in columns %}, null as weir_value_{{ loop.index }}{% endfor %}
        from {{ arg_dict.temp_relation }}
        union all
        select false{{ ', null' * keys | length }}, {{ columns | join(', ') }}
        from {{ arg_dict.temp_relation }}
    ) as DBT_INTERNAL_SOURCE
    on {% for key in keys %}{{ 'and ' if not loop.first }}{{ key }} = weir_key_{{ loop.index }} {% endfor %}
        {%- for predicate in arg_dict.incremental_predicates or [] %} and ({{ predicate }}){% endfor %}
    when matched then delete
    when not matched and not weir_deletes then
        insert ({{ columns | join(', ') }})
        values ({% for column in columns %}weir_value_{{ loop.index }}{{ ', ' if not loop.last }}{% endfor %})
{% endmacro %}


{# Iceberg stores microseconds. With Trino's default of milliseconds, each merge would find its column's type changed. #}
{% macro trino__type_timestamp() -%}
    timestamp(6)
{%- endmacro %}
