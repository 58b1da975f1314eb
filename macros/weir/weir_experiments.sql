{# Installed by `weir init`, which also updates it. #}


{# weir_sample_ratio's `expected`, as a map from each variant's SQL string to a share. The shares add up to exactly 1. #}
{% macro weir__expected_shares(expected) %}
    {%- set hint = ", as in expected: {control: 0.9, treatment: 0.1}" -%}
    {%- if expected is not mapping or expected | length < 2 -%}
        {%- do exceptions.raise_compiler_error("weir_sample_ratio: give the shares of two or more variants" ~ hint) -%}
    {%- endif -%}
    {%- set shares = {} -%}
    {%- for variant, share in expected.items() -%}
        {%- if not 0 < share | float(0) < 1 -%}
            {%- do exceptions.raise_compiler_error(
                "weir_sample_ratio: the share of " ~ variant ~ " is " ~ share ~ ", and must be above 0 and below 1" ~ hint
            ) -%}
        {%- endif -%}
        {%- do shares.update({weir__event_literal(variant): share | float}) -%}
    {%- endfor -%}
    {%- set total = shares.values() | sum -%}
    {#- Thirds and sixths, written to three places, are near enough. -#}
    {%- if (total - 1) | abs > 0.0025 -%}
        {%- do exceptions.raise_compiler_error(
            "weir_sample_ratio: the shares add up to " ~ total | round(6) ~ ", and must add up to 1" ~ hint
        ) -%}
    {%- endif -%}
    {%- for variant, share in shares.items() | list -%}
        {%- do shares.update({variant: share / total}) -%}
    {%- endfor -%}
    {%- do return(shares) -%}
{% endmacro %}


{#
    erfc(sqrt(y)) in SQL, which has no portable erfc: the trapezoidal rule of Matta and Reichel (1971) with a step of
    1/2. Near 0 its two largest terms cancel, so the Taylor series stands in.
#}
{% macro weir__erfc_of_root(y) -%}
    case
        when {{ y }} < 1e-6 then 1 - 2 * sqrt({{ y }} / acos(-1e0)) * (1 - {{ y }} / 3)
        else exp(-least({{ y }}, 700)) * sqrt({{ y }}) / acos(-1e0) * (
            0.5e0 / {{ y }}
            {%- for k in range(1, 13) %} + exp(-{{ k * k / 4 }}e0) / ({{ k * k / 4 }}e0 + {{ y }}){% endfor %}
        ) + case when {{ y }} < 39 then 2 / (1 - exp(4 * acos(-1e0) * sqrt({{ y }}))) else 0 end
    end
{%- endmacro %}


{# Names an argument that a test lacks, which would otherwise show only as a syntax error. #}
{% macro weir__experiment_needs(test_name, arguments) %}
    {%- for name, value in arguments.items() if execute and not value -%}
        {%- do exceptions.raise_compiler_error(test_name ~ ": give the argument `" ~ name ~ "`") -%}
    {%- endfor -%}
{% endmacro %}
