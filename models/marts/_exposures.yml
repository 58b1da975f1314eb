exposures:
  - name: broker_performance_dashboard
    type: dashboard
    description: Premium, claims and loss ratio per broker and month.
    owner: {name: distribution-analytics}
    depends_on: [ref('monthly_performance'), ref('dim_brokers')]
    config:
      meta:
        reads:
          monthly_performance: [month_start, broker_id, premium_amount, claim_amount, loss_ratio]
          dim_brokers: [broker_id, broker_name, region]

  - name: renewal_letters
    type: application
    description: Writes to customers whose policy is about to expire, so it receives personal data.
    owner: {name: customer-operations}
    depends_on: [ref('dim_customers'), ref('dim_policies')]

  - name: finance_close
    type: analysis
    description: The month's entries, and what was kept out of them.
    owner: {name: finance-analytics}
    depends_on: [ref('fct_premiums'), ref('fct_claims'), "ref('quarantine', v=1)"]
    config:
      meta:
        # Of the facts it registers nothing, so it counts as reading all of their columns.
        reads:
          quarantine: [loaded_on, source_table, reason, row_count]
