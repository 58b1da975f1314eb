name: insurer
version: "1.0.0"
profile: insurer
require-dbt-version: ">=1.10.5"

flags:
  send_anonymous_usage_stats: false
  require_generic_test_arguments_property: true
  # Otherwise dbt-trino trusts any certificate that a cluster shows.
  require_certificate_validation: true

clean-targets: [target, logs]

# Opts the project in to weir, and stops a run in which the plugin is missing.
on-run-start:
  - "{{ weir_guard() }}"

vars:
  # No model reads the clock. A scheduler passes its own time, in UTC: --vars '{now: "2026-04-02 06:00:00"}'
  now: "2026-04-01 06:00:00"
  # A premium, claim or policy change that is loaded more days than this after its date is quarantined.
  max_lateness_days: 7
  # A load may become readable this many days after its loaded_at. Facts recompute the lateness plus this.
  max_load_delay_days: 7

seeds:
  insurer:
    # With --vars '{use_seeds: false}' the sources are tables that a loader fills.
    +enabled: "{{ var('use_seeds', true) | as_bool }}"
    +schema: raw
    +file_format: "{{ 'iceberg' if target.type == 'spark' else '' }}"
    # DuckDB's own reader refuses mixed line ends, and a line of spaces.
    +fast: false
    +pre-hook: "{{ check_seed() }}"
    +post-hook: "{{ drop_empty_rows() }}"

models:
  insurer:
    +meta:
      owner: data-platform
    # dbt-duckdb looks for a setting of this name, and dbt warns if it finds one only in meta, where weir reads it.
    +partition_by: ""
    +file_format: "{{ 'iceberg' if target.type == 'spark' else '' }}"
    staging:
      +materialized: view
    intermediate:
      +materialized: view
    marts:
      +materialized: table
      +access: public
      +contract:
        enforced: true
      +on_schema_change: fail
      +meta:
        # So that freshness and null rates are measured on Trino too.
        signal_scan: window
