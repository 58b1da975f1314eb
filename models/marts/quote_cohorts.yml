models:
  - name: quote_cohorts
    description: >
      One row per week, from Monday, in which visitors started their first quote. Window: a step counts within 28 days
      from that day, so the last five weeks can still grow. Identity: a visitor is one browser, in one cohort for good.
    config:
      tags: [experiments]
      materialized: view
      meta:
        owner: pricing
        grain: [week_start]
    columns:
      - {name: week_start, data_type: date}
      - {name: visitors, data_type: bigint}
      - {name: priced_visitors, data_type: bigint}
      - {name: buyers, data_type: bigint}
