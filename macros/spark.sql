{# What the models need on Spark. dbt dispatches to these in place of dbt-spark's own. #}


{# The seeds and the contracts say `varchar`, which Spark accepts only with a length. #}
{% macro spark_type(data_type) -%}
    {{ 'string' if data_type == 'varchar' else data_type }}
{%- endmacro %}


{% macro spark__get_empty_schema_sql(columns) %}
    {%- set typed = {} -%}
    {%- for name, column in columns.items() -%}
        {%- do typed.update({name: dict(column, data_type=spark_type(column.data_type) if column.data_type else none)}) -%}
    {%- endfor -%}
    {{ dbt.default__get_empty_schema_sql(typed) }}
{% endmacro %}


{% macro spark__create_csv_table(model, agate_table) %}
    {%- do return(dbt.spark__create_csv_table(with_spark_types(model), agate_table)) -%}
{% endmacro %}


{% macro spark__load_csv_rows(model, agate_table) %}
    {%- do return(dbt.spark__load_csv_rows(with_spark_types(model), agate_table)) -%}
{% endmacro %}


{% macro with_spark_types(seed) %}
    {%- set types = {} -%}
    {%- for name, data_type in seed.config.column_types.items() -%}
        {%- do types.update({name: spark_type(data_type)}) -%}
    {%- endfor -%}
    {%- do return({'config': {'column_types': types, 'quote_columns': seed.config.get('quote_columns')}}) -%}
{% endmacro %}


{# dbt_project.yml gives every model an empty `partition_by`, which dbt-spark would write as `partitioned by ()`. #}
{% macro spark__partition_cols(label, required=false) %}
    {{- dbt.spark__partition_cols(label, required) if config.get('partition_by') -}}
{% endmacro %}


{# A unit test fetches the result of this statement. Through Thrift that fails, since a CREATE has none. #}
{% macro spark__get_create_table_as_sql(temporary, relation, sql) %}
    {%- set create = create_table_as(temporary, relation, sql) -%}
    {%- if model.resource_type != 'unit_test' -%}
        {%- do return(create) -%}
    {%- endif -%}
    {%- do adapter.execute(create) -%}
    select 1
{% endmacro %}


{# With a Hive catalog, Iceberg 1.10 accepts CREATE OR REPLACE VIEW, and then goes on showing the old query. #}
{% macro spark__create_view_as(relation, sql) %}
    {%- set create = dbt.spark__create_view_as(relation, sql) -%}
    {%- do adapter.execute('drop view if exists ' ~ relation) -%}
    {{ create }}
{% endmacro %}
