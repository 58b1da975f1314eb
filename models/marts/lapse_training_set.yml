models:
  - name: lapse_training_set
    description: One row per policy, with what was known when its observation day began, and whether it lapsed.
    config:
      # It is read only to train, so no daily run pays for it.
      materialized: view
      tags: [ml]
      meta:
        owner: retention-analytics
        grain: [policy_id]
        ml_label: has_lapsed
        ml_features: [product, days_to_expiry, last_premium_amount, days_since_premium]
    data_tests:
      - weir_unique_grain:
          arguments: {columns: [policy_id]}
      - weir_no_future_features:
          name: no_lapse_feature_is_from_the_future
          arguments:
            as_of: observed_on
            times: [premium_known_at]
            features: [last_premium_amount, days_since_premium]
            # The first examples may have no premium yet.
            min_rows: 0
    columns:
      - name: policy_id
        data_type: varchar
      - name: observed_on
        data_type: date
      - name: product
        data_type: varchar
      - name: days_to_expiry
        data_type: integer
      - name: last_premium_amount
        description: Only the rollback version of lapse_model uses it.
        data_type: decimal(12, 2)
      - name: days_since_premium
        description: NULL if no premium had arrived.
        data_type: integer
      - name: premium_known_at
        description: When that premium arrived.
        data_type: timestamp
      - name: next_paid_on
        description: The first day with a premium booked in the month from observed_on.
        data_type: date
        config:
          meta:
            known_after_outcome: true
      - name: has_lapsed
        description: No premium was booked in the month from observed_on.
        data_type: boolean

exposures:
  - name: lapse_model
    type: ml
    description: Scores how likely a policy is to lapse. Its versions and approvals are synthetic.
    owner: {name: retention-analytics}
    depends_on: [ref('lapse_training_set')]
    config:
      tags: [ml]
      meta:
        ml_version: 2
        ml_rollback_version: 1
        ml_versions:
          - version: 2
            training_data_version: 2026-03-27
            feature_set_version: 2
            features: {product: varchar, days_to_expiry: integer, days_since_premium: integer}
            approved_by: model-risk
            approved_on: 2026-03-31
          - version: 1
            training_data_version: 2026-03-24
            feature_set_version: 1
            features: {product: varchar, last_premium_amount: "decimal(12, 2)"}
            approved_by: model-risk
            approved_on: 2026-03-25
