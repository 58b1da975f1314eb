models:
  - name: quarantine
    description: >
      One row per day, source table, rejected record and reason. It points at the row in the source and copies none of
      its values.
    config:
      materialized: view
    latest_version: 2
    versions:
      # It keeps the name that its readers know until they have moved.
      - v: 1
        defined_in: quarantine
        deprecation_date: 2099-01-01
        config:
          alias: quarantine
          meta:
            grain: [loaded_on, source_table, record_id, reason]
        columns:
          - {include: all, exclude: [rejection_reason]}
      # Calls the reason what staging calls it.
      - v: 2
        config:
          meta:
            grain: [loaded_on, source_table, record_id, rejection_reason]
        columns:
          - {include: all, exclude: [reason]}
    columns:
      - name: loaded_on
        data_type: date
      - name: source_table
        data_type: varchar
      - name: record_id
        description: The row's id, or 'unreadable'. A malformed id is not shown, as it could hold anything.
        data_type: varchar
      - name: reason
        description: The first rule that the row broke.
        data_type: varchar
      - name: rejection_reason
        description: The first rule that the row broke.
        data_type: varchar
      - name: row_count
        description: How many such rows were delivered that day.
        data_type: bigint
        data_tests:
          - weir_range:
              arguments: {min_value: 1}
