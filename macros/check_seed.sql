{#
    Runs before a seed's rows are loaded. dbt takes any text for a CSV file, so one that a spreadsheet saved in another
    form would lose its leading zeros, have its days and months guessed, or land whole in quarantine.
    A message gives lines and no values, which may be personal.
#}
{% macro check_seed() -%}
    {%- if execute -%}
        {%- set table = load_agate_table() -%}
        {%- set declared = model.config.column_types -%}
        {%- set missing = declared | reject('in', table.column_names) | list -%}
        {%- if missing -%}
            {%- do refuse_seed(header_fault(table.column_names, missing)) -%}
        {%- endif -%}
        {%- for name, data_type in declared.items() -%}
            {%- do check_spelling(name, data_type, table.columns[name].values()) -%}
        {%- endfor -%}
    {%- endif -%}
{%- endmacro %}


{% macro header_fault(found, missing) %}
    {%- if found | length == 1 and modules.re.search('[;|\t]', found[0]) -%}
        {%- do return('its columns are not separated by commas. Save it with commas') -%}
    {%- elif missing[0] in found | map('trim') | map('lower') | map('replace', ' ', '_') -%}
        {%- do return('its header must spell ' ~ missing | join(', ') ~ ' in lower case, with no spaces') -%}
    {%- endif -%}
    {%- do return('its first line must be the header, and that lacks ' ~ missing | join(', ')) -%}
{% endmacro %}


{# Staging quarantines a few malformed values. If most of a column is malformed, the file uses another format. #}
{% macro check_spelling(name, data_type, cells) %}
    {%- set kind = 'timestamp' if name.endswith('_at') else 'date' if name.endswith('_on')
        else 'money' if name in ('amount', 'premium') else name -%}
    {%- set form = spellings().get(kind) -%}
    {%- set odd = [] -%}
    {%- for cell in cells if form -%}
        {%- if cell and cell | trim and not modules.re.fullmatch(form.pattern, cell | trim) -%}
            {%- do odd.append(loop.index) -%}
        {%- endif -%}
    {%- endfor -%}
    {#- The warehouse reads a typed column itself, so there one value is too many. -#}
    {%- if odd and (data_type != 'varchar' or 2 * odd | length > cells | select | list | length) -%}
        {%- do refuse_seed(
            name ~ ' must be written as ' ~ form.example ~ '. Rows that differ: ' ~ odd | length ~ ', from row ' ~ odd[0]
        ) -%}
    {%- endif -%}
{% endmacro %}


{% macro refuse_seed(cause) %}
    {%- do exceptions.raise_compiler_error(model.original_file_path ~ ' was not loaded: ' ~ cause ~ '.') -%}
{% endmacro %}


{# Runs after a seed is loaded. A spreadsheet saves a row that was cleared as `,,,`, which is not a delivered row. #}
{% macro drop_empty_rows() -%}
    {%- if execute and load_agate_table().columns['loaded_at'].values() | map('default', '', true) | map('trim') | reject | list -%}
        delete from {{ this }} where loaded_at is null
        {%- for name in model.config.column_types %} and coalesce(trim(cast({{ name }} as {{ dbt.type_string() }})), '') = ''{% endfor -%}
    {%- endif -%}
{%- endmacro %}
