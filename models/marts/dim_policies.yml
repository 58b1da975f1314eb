models:
  - name: dim_policies
    description: One row per policy, with its terms as of the injected now, or its first terms if it has not begun.
    config:
      # int_policy_periods stores the rows already; this only picks one for each policy.
      materialized: view
      meta:
        owner: underwriting-analytics
        grain: [policy_id]
    data_tests:
      - weir_unique_grain:
          arguments: {columns: [policy_id]}
    columns:
      - name: policy_id
        data_type: varchar
      - name: customer_id
        data_type: varchar
      - name: broker_id
        data_type: varchar
        data_tests:
          - relationships:
              arguments: {to: ref('dim_brokers'), field: broker_id}
              # A policy may arrive before its broker.
              config: {severity: warn}
      - name: product
        description: home, motor or travel.
        data_type: varchar
      - name: effective_on
        description: The first day of these terms.
        data_type: date
      - name: expires_on
        description: The last day of cover.
        data_type: date
      - name: status
        description: pending, in_force or expired.
        data_type: varchar

unit_tests:
  - name: a_policy_shows_its_terms_as_of_now
    model: dim_policies
    overrides:
      vars: {now: "2026-03-01 06:00:00"}
    given:
      - input: ref('int_policy_periods')
        format: csv
        rows: |
          policy_id,effective_on,superseded_on,expires_on,broker_id
          POL1,2026-01-01,2026-03-01,2026-12-31,0001
          POL1,2026-03-01,2026-06-01,2026-12-31,0002
          POL1,2026-06-01,,2026-12-31,0003
          POL2,2026-03-02,,2026-12-31,0001
          POL3,2026-01-01,,2026-03-01,0001
          POL4,2026-01-01,,2026-02-28,0001
    expect:
      format: csv
      rows: |
        policy_id,broker_id,status
        POL1,0002,in_force
        POL2,0001,pending
        POL3,0001,in_force
        POL4,0001,expired
