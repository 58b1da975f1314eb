models:
  - name: int_policy_periods
    description: >
      One row per policy and effective date: the newest version of those terms, which hold until superseded_on
      (exclusive, and NULL for the last).
    config:
      materialized: table
      properties: {sorted_by: "ARRAY['effective_on', 'policy_id']"}
      meta:
        grain: [policy_id, effective_on]
    data_tests:
      - weir_unique_grain:
          arguments: {columns: [policy_id, effective_on]}

  - name: int_delivery_log
    description: >
      Delivered rows, counted per day, source table, outcome and rejected record. A day's valid rows are counted in one
      line, so the window moves on even when nothing is rejected.
    config:
      materialized: incremental
      incremental_strategy: merge
      unique_key: [loaded_on, source_table, outcome, record_id]
      properties: {partitioning: "ARRAY['month(loaded_on)']"}
      partition_by: "{{ 'months(loaded_on)' if target.type == 'spark' else '' }}"
      meta:
        grain: [loaded_on, source_table, outcome, record_id]
        erasure: delete
        partition_by: loaded_on
        scan_budget: 100 MB
    data_tests:
      - weir_unique_grain:
          arguments: {columns: [loaded_on, source_table, outcome, record_id]}
    columns:
      - {name: loaded_on, data_tests: [not_null]}
      - {name: source_table, data_tests: [not_null]}
      - {name: outcome, data_tests: [not_null]}
      - name: record_id
        description: Each source table's ids have a prefix or a length of their own, so a customer's finds no other row.
        data_tests: [not_null]
        config: {meta: {subject: customer}}
