models:
  - name: fct_premiums
    description: >
      One row per premium and day on which it was booked, in its newest version. To count premiums, leave out the rows
      that are is_moved; sums need no filter.
    config:
      materialized: incremental
      incremental_strategy: merge
      # With the partition column in the key, the merge reads only the days that it writes.
      unique_key: [premium_id, booked_on]
      properties: {partitioning: "ARRAY['month(booked_on)']"}
      partition_by: "{{ 'months(booked_on)' if target.type == 'spark' else '' }}"
      meta:
        owner: finance-analytics
        grain: [premium_id, booked_on]
        partition_by: booked_on
        scan_budget: 100 MB
        full_refresh_budget: 2 GB
    data_tests:
      - weir_unique_grain:
          name: each_premium_counts_once
          description: Fails if a premium was moved from a day before the window. A full refresh repairs that.
          arguments: {columns: [premium_id]}
          config: {where: not is_moved}
    columns:
      - name: premium_id
        # On PostgreSQL the query gives text, which an incremental run would take for a change from varchar.
        data_type: &text "{{ 'text' if target.type == 'postgres' else 'varchar' }}"
        constraints: [{type: not_null}]
      - name: booked_on
        data_type: date
        constraints: [{type: not_null}]
      - name: policy_id
        data_type: *text
        constraints: [{type: not_null}]
      - name: broker_id
        description: The policy's broker on booked_on, or 'unknown' if no terms for that day have arrived.
        data_type: *text
        constraints: [{type: not_null}]
      - name: amount
        data_type: decimal(12, 2)
        data_tests:
          - weir_range:
              arguments: {min_value: 0}
      - name: is_moved
        description: A correction moved the premium to another day, and this row's amount is 0.
        data_type: boolean
        constraints: [{type: not_null}]
      - name: updated_at
        description: When the sender wrote this version.
        data_type: timestamp

unit_tests:
  - name: the_newest_version_counts_once_for_the_broker_of_its_day
    description: >
      PR1 is corrected, and its older version arrives last. PR2 has a tie. PR3 moves to a day with another broker.
      PR4's correction is rejected. PR5 has no policy yet.
    model: fct_premiums
    overrides:
      macros: {is_incremental: false}
    given:
      - input: ref('stg_premiums')
        format: csv
        rows: |
          premium_id,policy_id,booked_on,amount,updated_at,loaded_at,rejection_reason
          PR1,POL1,2026-02-27,11,2026-02-28 09:00:00,2026-03-01 02:00:00,
          PR1,POL1,2026-02-27,99,2026-02-27 09:00:00,2026-03-02 02:00:00,
          PR2,POL1,2026-02-27,22,2026-02-27 09:00:00,2026-03-01 02:00:00,
          PR2,POL1,2026-02-27,21,2026-02-27 09:00:00,2026-03-02 02:00:00,
          PR3,POL1,2026-02-28,33,2026-02-28 09:00:00,2026-03-01 02:00:00,
          PR3,POL1,2026-03-01,33,2026-03-01 09:00:00,2026-03-02 02:00:00,
          PR4,POL1,2026-02-27,44,2026-02-27 09:00:00,2026-03-01 02:00:00,
          PR4,POL1,2026-02-27,-4,2026-02-28 09:00:00,2026-03-02 02:00:00,negative_amount
          PR5,POL2,2026-02-27,55,2026-02-27 09:00:00,2026-03-01 02:00:00,
      - input: ref('int_policy_periods')
        format: csv
        rows: |
          policy_id,effective_on,superseded_on,broker_id
          POL1,2026-01-01,2026-03-01,0007
          POL1,2026-03-01,,0042
    expect:
      format: csv
      rows: |
        premium_id,booked_on,broker_id,amount,is_moved
        PR1,2026-02-27,0007,11,false
        PR2,2026-02-27,0007,22,false
        PR3,2026-02-28,0007,0,true
        PR3,2026-03-01,0042,33,false
        PR4,2026-02-27,0007,44,false
        PR5,2026-02-27,unknown,55,false
