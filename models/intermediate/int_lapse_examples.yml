models:
  - name: int_lapse_examples
    description: >
      One row per observation day and policy that was then known to be covered. The days are the 15th of the last three
      months in which terms arrived and whose outcome is final.
    config:
      tags: [ml]
      meta:
        grain: [policy_id, observed_on]
    columns:
      - name: next_paid_on
        description: The first day with a premium booked in the month from observed_on, or NULL.
        config:
          meta:
            known_after_outcome: true
