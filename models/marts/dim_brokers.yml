models:
  - name: dim_brokers
    description: One row per broker, in its newest version, and one for the broker 'unknown'.
    config:
      meta:
        owner: distribution-analytics
        grain: [broker_id]
        scan_budget: 10 MB
    data_tests:
      - weir_unique_grain:
          arguments: {columns: [broker_id]}
    columns:
      - name: broker_id
        description: Four digits, as text. Leading zeros count.
        data_type: varchar
        constraints: [{type: not_null}]
      - name: broker_name
        description: A firm's name.
        data_type: varchar
        config: {meta: {pii: false}}
      - name: region
        data_type: varchar
