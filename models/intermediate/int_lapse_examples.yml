models:
  - name: int_lapse_examples
    description: One row per policy whose outcome is final, with its first terms, observed 45 days after they began.
    config:
      tags: [ml]
      meta:
        grain: [policy_id]
