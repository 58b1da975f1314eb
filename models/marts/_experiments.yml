semantic_models:
  - name: quotes
    model: ref('fct_quotes')
    defaults: {agg_time_dimension: bought_at}
    entities:
      - {name: quote, type: primary, expr: quote_id}
      - {name: visitor, type: foreign, expr: visitor_id}
    dimensions:
      - {name: bought_at, type: time, type_params: {time_granularity: day}}
      - {name: is_bought, type: categorical, expr: bought_at is not null}
    measures:
      - {name: visitors, agg: count_distinct, expr: visitor_id}
      - {name: premium_sold, agg: sum, expr: premium}
      - {name: average_premium, agg: average, expr: premium}

metrics:
  - name: buyers
    label: Visitors who bought a policy
    type: simple
    type_params: {measure: visitors}
    filter: "{{ Dimension('quote__is_bought') }}"
  - name: premium_sold
    label: Premium sold
    type: simple
    type_params: {measure: premium_sold}
    config:
      meta: {north_star: true}
  - name: average_premium
    label: Average premium of a policy sold
    type: simple
    type_params: {measure: average_premium}

exposures:
  - name: monthly_price
    type: analysis
    description: Do more visitors buy when the price is shown by the month?
    owner: {name: pricing}
    depends_on: [metric('buyers'), metric('premium_sold'), metric('average_premium')]
    config:
      tags: [experiments]
      meta:
        exposure_event: price_shown
        exposure_filter: experiment = 'monthly_price' and rejection_reason is null
        assignment_unit: visitor_id
        allocation: {control: 0.5, monthly: 0.5}
        outcome_window_days: 14
        primary_metric: buyers
        guardrail_metrics:
          premium_sold: {max_drop: 10}
          average_premium: {max_drop: 25}
        dashboard: quote_funnel_dashboard

  - name: quote_funnel_dashboard
    type: dashboard
    description: Quotes started, priced and bought, by cohort and by variant.
    owner: {name: pricing}
    depends_on: [ref('fct_quotes'), ref('quote_cohorts')]
    config:
      tags: [experiments]
