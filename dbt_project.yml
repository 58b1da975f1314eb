name: insurer
version: "1.0.0"
profile: insurer
require-dbt-version: ">=1.10.5"

flags:
  send_anonymous_usage_stats: false
  require_generic_test_arguments_property: true

clean-targets: [target, logs]

vars:
  # No model reads the clock. A scheduler passes its own time, in UTC: --vars '{now: "2026-04-02 06:00:00"}'
  now: "2026-04-01 06:00:00"
  # A premium, claim or policy change that is loaded more days than this after its date is quarantined.
  max_lateness_days: 7
  # How far back an incremental run recomputes: the lateness, and as long again for a load that commits after its stamp.
  lookback_days: 14

seeds:
  insurer:
    # With --vars '{use_seeds: false}' the sources are tables that a loader fills.
    +enabled: "{{ var('use_seeds', true) | as_bool }}"
    +schema: raw

models:
  insurer:
    +meta:
      owner: data-platform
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
