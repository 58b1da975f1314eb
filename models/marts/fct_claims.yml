models:
  - name: fct_claims
    description: >
      One row per claim and day on which it was booked, in its newest version. To count claims, leave out the rows
      that are is_moved; sums need no filter.
    config:
      materialized: incremental
      incremental_strategy: merge
      # With the partition column in the key, the merge reads only the days that it writes.
      unique_key: [claim_id, booked_on]
      properties: {partitioning: "ARRAY['month(booked_on)']"}
      partition_by: "{{ 'months(booked_on)' if target.type == 'spark' else '' }}"
      meta:
        owner: claims-analytics
        grain: [claim_id, booked_on]
        partition_by: booked_on
        scan_budget: 100 MB
        full_refresh_budget: 2 GB
    data_tests:
      - weir_unique_grain:
          name: each_claim_counts_once
          description: Fails if a claim was moved from a day before the window. A full refresh repairs that.
          arguments: {columns: [claim_id]}
          config: {where: not is_moved}
    columns:
      - name: claim_id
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
        description: A correction moved the claim to another day, and this row's amount is 0.
        data_type: boolean
        constraints: [{type: not_null}]
      - name: updated_at
        description: When the sender wrote this version.
        data_type: timestamp
