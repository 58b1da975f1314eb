models:
  - name: int_lapse_examples
    description: One row per policy whose outcome is final, with its first terms, observed 45 days after they began.
    config:
      tags: [ml]
      meta:
        grain: [policy_id]

  - name: int_lapse_features
    description: One row per example, with what was known of the policy when its observation day began.
    config:
      tags: [ml]
      meta:
        grain: [policy_id]

  - name: int_lapse_outcomes
    description: One row per example, with the first day on which a premium was booked in the month that followed.
    config:
      tags: [ml]
      meta:
        grain: [policy_id]
