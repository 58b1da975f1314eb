{# Installed by `weir init`, which also updates it. #}


{#
    Whether the id in `column` is that of a person whom `weir erase` has erased. Never NULL.

        select ... from {{ source('raw', 'customers') }} where not {{ weir_is_erased('customer', 'customer_id') }}
#}
{% macro weir_is_erased(subject, column) %}
    {%- set record = weir__erasure_record(subject, column) -%}
    {%- if not record -%}
        {%- do return('false /* weir_erased */') -%}
    {%- elif record.matcher is defined -%}
        {%- do return(record.matcher.has_erased_id([column | string])) -%}
    {%- endif -%}
    {%- set listed = ' in (select digest from ' ~ record.table ~ ')' -%}
    {%- do return('coalesce(' ~ record.exact ~ listed ~ ' or ' ~ record.folded ~ listed ~ ', false)') -%}
{% endmacro %}


{#
    The id in `column` or, if that person was erased, the pseudonym that `weir erase` put in its place.

        select {{ weir_pseudonymised('customer', 'customer_id', 'integer') }} as customer_id, ...
#}
{% macro weir_pseudonymised(subject, column, data_type=none) %}
    {%- set record = weir__erasure_record(subject, column) -%}
    {%- if not record -%}
        {%- do return('(' ~ column ~ ') /* weir_erased */') -%}
    {%- endif -%}
    {%- set pseudonym = record.matcher.pseudonym(column | string) if record.matcher is defined else weir__pseudonym(record) -%}
    {%- do return(
        'case when ' ~ weir_is_erased(subject, column)
        ~ ' then cast(' ~ pseudonym ~ ' as ' ~ (data_type or dbt.type_string()) ~ ') else ' ~ column ~ ' end'
    ) -%}
{% endmacro %}


{% macro weir__pseudonym(record) %}
    {%- set pairs = 'select digest, min(pseudonym) as pseudonym from ' ~ record.table ~ ' group by digest' -%}
    {%- set found = [] -%}
    {%- for digest in (record.exact, record.folded) -%}
        {%- if adapter.type() == 'trino' -%}
            {%- do found.append('element_at((select map_agg(digest, pseudonym) from (' ~ pairs ~ ')), ' ~ digest ~ ')') -%}
        {%- else -%}
            {%- do found.append('(select map(list(digest), list(pseudonym)) from (' ~ pairs ~ '))[' ~ digest ~ ']') -%}
        {%- endif -%}
    {%- endfor -%}
    {%- do return('coalesce(' ~ found | join(', ') ~ ')') -%}
{% endmacro %}


{# The suppression record, and SQL for an id's two digests. None until somebody is erased. The key is only ever joined. #}
{% macro weir__erasure_record(subject, column) %}
    {%- if not (subject | string | replace('_', '')).isalnum() -%}
        {%- do exceptions.raise_compiler_error("weir: a subject is one word, such as 'customer', not " ~ subject) -%}
    {%- endif -%}
    {%- set is_real = execute and not weir_analysis | default(false) and model.resource_type != 'unit_test' -%}
    {%- set is_offline = flags.WHICH == 'compile' and invocation_args_dict.get('introspect') == false -%}
    {%- if not is_real or is_offline -%}
        {%- do return(none) -%}
    {%- elif adapter.type() not in ('duckdb', 'trino') -%}
        {#- For any other warehouse the plugin writes the SQL. -#}
        {%- set matcher = 'weir' in modules and modules.weir.erased_ids is defined and modules.weir.erased_ids(subject) -%}
        {%- do return({'matcher': matcher} if matcher else none) -%}
    {%- endif -%}

    {#- dbt's cache of relations may know only a part of this schema, so the warehouse is asked. -#}
    {%- set on_trino, database, schema = adapter.type() == 'trino', target.database, target.schema ~ '_weir' -%}
    {%- set listing -%}
        select 1 from {{ adapter.quote(database) ~ '.' if on_trino }}information_schema.tables
        where lower(table_catalog) = lower('{{ database | replace("'", "''") }}')
            and {{ 'table_schema' if on_trino else 'lower(table_schema)' }} = lower('{{ schema | replace("'", "''") }}')
            and table_name = 'erased_subjects'
    {%- endset -%}
    {%- if not run_query(listing).rows -%}
        {%- do return(none) -%}
    {%- endif -%}

    {%- set home = adapter.quote(database) ~ '.' ~ adapter.quote(schema) -%}
    {%- set exact = 'trim(regexp_replace(regexp_replace(cast(' ~ column ~ " as varchar), '^\\s+', ''), '\\s+$', ''))" -%}
    {%- set folded = 'regexp_replace(lower(' ~ exact ~ "), '^0*([0-9]+)([.]0*)?$', '" ~ ('$1' if on_trino else '\\1') ~ "')" -%}
    {%- set digests = [] -%}
    {%- for spelling, text in (('exact', exact), ('any', folded)) -%}
        {%- set keyed = '(select max(secret) from ' ~ home ~ ".erasure_key) || '/" ~ subject | lower ~ '/' ~ spelling ~ "/' || " ~ text -%}
        {%- set hashed = 'lower(to_hex(sha256(to_utf8(' ~ keyed ~ '))))' if on_trino else 'sha256(' ~ keyed ~ ')' -%}
        {%- do digests.append('substr(' ~ hashed ~ ', 1, 32)') -%}
    {%- endfor -%}
    {%- do return({'table': home ~ '.erased_subjects', 'exact': digests[0], 'folded': digests[1]}) -%}
{% endmacro %}
