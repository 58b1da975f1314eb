models:
  - name: monthly_performance_file
    description: >
      One row per month and broker: the last ten years of monthly_performance, delivered as a Parquet file.
      `weir status` says which release the file holds.
    config:
      # Only dbt-duckdb writes files.
      enabled: "{{ (target.type == 'duckdb') | as_bool }}"
      materialized: external
      location: "{{ var('delivery_folder', '.') }}/monthly_performance.parquet"
      meta:
        owner: finance-analytics
        grain: [month_start, broker_id]
        scan_budget: 50 MB
    data_tests:
      - weir_unique_grain:
          arguments: {columns: [month_start, broker_id]}
    columns:
      - {name: month_start, data_type: date}
      - {name: broker_id, data_type: varchar}
      - {name: premium_amount, data_type: "decimal(18, 2)"}
      - {name: claim_amount, data_type: "decimal(18, 2)"}
      - {name: loss_ratio, data_type: double}
      - {name: last_booked_on, data_type: date}
