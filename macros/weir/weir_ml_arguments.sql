{# Installed by `weir init`, which also updates it. Checks the arguments of the point-in-time join and the ML tests. #}


{% macro weir__ml_name(called, argument, value) %}
    {%- if value is not string or not modules.re.fullmatch('\\w[\\w$]*|"[^"]+"|`[^`]+`', value) -%}
        {%- do exceptions.raise_compiler_error(called ~ ": " ~ argument ~ " takes a column's name, not '" ~ value ~ "'") -%}
    {%- endif -%}
    {%- do return(value) -%}
{% endmacro %}


{# One name or a list of them, as a list. #}
{% macro weir__ml_names(called, argument, value) %}
    {%- if not value or value is mapping or value is not sequence -%}
        {%- do exceptions.raise_compiler_error(called ~ ": " ~ argument ~ " takes a list of one or more columns") -%}
    {%- endif -%}
    {%- set names = [value] if value is string else value | list -%}
    {%- for name in names -%}
        {%- do weir__ml_name(called, argument, name) -%}
    {%- endfor -%}
    {%- do return(names) -%}
{% endmacro %}


{# Each key's name on the first side and on the second. A map gives names that differ. #}
{% macro weir__ml_key_pairs(called, keys) %}
    {%- set own = weir__ml_names(called, 'keys', keys.keys() | list if keys is mapping else keys) -%}
    {%- set theirs = weir__ml_names(called, 'keys', keys.values() | list) if keys is mapping else own -%}
    {%- do return(zip(own, theirs) | list) -%}
{% endmacro %}


{% macro weir__ml_relation(called, argument, value) %}
    {%- if not value or value is number or (value is sequence and value is not string and value is not mapping) -%}
        {%- do exceptions.raise_compiler_error(called ~ ": " ~ argument ~ " takes a table, such as ref('orders')") -%}
    {%- endif -%}
{% endmacro %}


{% macro weir__ml_number(called, argument, value, least, most=none, whole=false) %}
    {#- YAML reads 1e-6 as text. -#}
    {%- set is_number = modules.re.fullmatch('-?[0-9]*[.]?[0-9]+([eE][-+]?[0-9]{1,2})?', value | string) -%}
    {%- set number = value | float if is_number else 0 -%}
    {%- if not is_number or (least is not none and number < least) or (most is not none and number > most)
        or (whole and number != number | int) -%}
        {%- do exceptions.raise_compiler_error(
            called ~ ": " ~ argument ~ " takes a " ~ ('whole ' if whole else '') ~ "number"
            ~ ('' if least is none else " of " ~ least ~ " or more" if most is none else " from " ~ least ~ " to " ~ most)
            ~ ", not '" ~ value ~ "'"
        ) -%}
    {%- endif -%}
    {%- do return(number | int if whole else number) -%}
{% endmacro %}


{% macro weir__ml_choice(called, argument, value, choices) %}
    {%- set word = value | string | trim | lower -%}
    {%- if word not in choices -%}
        {%- do exceptions.raise_compiler_error(
            called ~ ": " ~ argument ~ " is one of " ~ choices | join(', ') ~ ", not '" ~ value ~ "'"
        ) -%}
    {%- endif -%}
    {%- do return(word) -%}
{% endmacro %}


{# Engines compare NaN in different ways, so the ML tests count it as missing. #}
{% macro weir__ml_unless_nan(value) -%}
    case when lower(cast({{ value }} as {{ dbt.type_string() }})) not in ('nan', '-nan') then {{ value }} end
{%- endmacro %}


{# A number or a boolean as a double. PostgreSQL has no cast from a boolean to one, so there it goes through text. #}
{% macro weir__ml_double(value) -%}
    {%- if target.type == 'postgres' -%}
        cast(replace(replace(cast({{ value }} as text), 'true', '1'), 'false', '0') as double precision)
    {%- else -%}
        cast({{ value }} as {{ 'double' if target.type in ('spark', 'databricks') else 'double precision' }})
    {%- endif -%}
{%- endmacro %}


{# A share in double precision. dbt's own float is a single on DuckDB, and Trino divides integers to an integer. #}
{% macro weir__ml_ratio(part, whole) -%}
    (1e0 * ({{ part }}) / nullif({{ whole }}, 0))
{%- endmacro %}
