models:
  - name: monthly_performance
    description: One row per month and broker with a premium or claim booked in it.
    config:
      materialized: incremental
      # Whole months are replaced. A merge would leave a stale row for a broker whose only policy was corrected away.
      incremental_strategy: "{{ 'insert_overwrite' if target.type == 'spark' else 'delete+insert' }}"
      unique_key: month_start
      properties: {partitioning: "ARRAY['year(month_start)']"}
      partition_by: "{{ 'month_start' if target.type == 'spark' else '' }}"
      meta:
        owner: finance-analytics
        grain: [month_start, broker_id]
        partition_by: month_start
        scan_budget: 50 MB
        full_refresh_budget: 500 MB
        keep_releases: 3
    data_tests:
      - weir_unique_grain:
          arguments: {columns: [month_start, broker_id]}
    columns:
      - name: month_start
        description: The first day of the month.
        data_type: date
        constraints: [{type: not_null}]
      - name: broker_id
        # On PostgreSQL the query gives text, which an incremental run would take for a change from varchar.
        data_type: "{{ 'text' if target.type == 'postgres' else 'varchar' }}"
        constraints: [{type: not_null}]
      - name: premium_amount
        description: Premiums booked in the month.
        data_type: decimal(18, 2)
        data_tests:
          - weir_totals_reconcile:
              name: premiums_reconcile_per_broker
              arguments: {to: ref('fct_premiums'), field: amount, group_by: [broker_id]}
      - name: claim_amount
        description: Claim payments booked in the month.
        data_type: decimal(18, 2)
        data_tests:
          - weir_totals_reconcile:
              name: claims_reconcile_per_broker
              arguments: {to: ref('fct_claims'), field: amount, group_by: [broker_id]}
      - name: loss_ratio
        description: claim_amount / premium_amount, or NULL in a month with no premium. Do not average it; divide the sums.
        data_type: "{{ 'double precision' if target.type == 'postgres' else 'double' }}"
      - name: last_booked_on
        description: The last day of the month on which the broker has an entry.
        data_type: date
