# One row per delivered row, typed. A bad row is kept and marked: rejection_reason is the first rule that it breaks.
# A row with no loaded_at would be in no window. That is the loader's fault and not a sender's, so it stops the build.
models:
  - name: stg_brokers
    description: Delivered broker rows, typed and validated.
    columns:
      - name: loaded_at
        data_tests: [not_null]

  - name: stg_customers
    description: Delivered customer rows, typed and validated.
    columns:
      - name: loaded_at
        data_tests: [not_null]
      - name: customer_id
        config:
          meta:
            subject: customer
      - name: rejection_reason
        config:
          meta:
            declassify: Names a rule, and holds no part of the value that broke it.

  - name: stg_policies
    description: Delivered policy rows, typed and validated.
    columns:
      - name: loaded_at
        data_tests: [not_null]
      - name: customer_id
        config:
          meta:
            subject: customer
      - name: rejection_reason
        config:
          meta:
            declassify: Names a rule, and holds no part of the value that broke it.

  - name: stg_premiums
    description: Delivered premium rows, typed and validated.
    columns:
      - name: loaded_at
        data_tests: [not_null]

  - name: stg_claims
    description: Delivered claim rows, typed and validated.
    columns:
      - name: loaded_at
        data_tests: [not_null]

unit_tests:
  - name: a_premium_is_rejected_for_the_first_rule_it_breaks
    model: stg_premiums
    overrides:
      vars: {max_lateness_days: 7}
    given:
      - input: source('raw', 'premiums')
        format: csv
        rows: |
          premium_id,policy_id,booked_on,amount,updated_at,loaded_at
          PR1,POL1,2026-03-01,10.5,2026-03-01T09:00:00Z,2026-03-08 23:59:59
          PR2,POL1,2026-03-01,10.5,2026-03-01 09:00:00,2026-03-09 00:00:00
          PR3,POL1,2026-03-01,1.234,2026-03-01 09:00:00,2026-03-02 02:00:00
          PR4,POL1,2026-03-01,1e3,2026-03-01 09:00:00,2026-03-02 02:00:00
          PR5,POL1,2026-03-01,-0.01,2026-03-01 09:00:00,2026-03-09 00:00:00
          PR6,POL1,01/03/2026,10.5,2026-03-01 09:00:00,2026-03-02 02:00:00
          PR7,POL1,2026-03-02,10.5,2026-03-01 09:00:00,2026-03-02 02:00:00
          PR8,POL1,2026-03-01,10.5,2026-03-02 09:00:00,2026-03-02 02:00:00
    expect:
      rows:
        - {premium_id: PR1, amount: 10.50, rejection_reason: null}
        - {premium_id: PR2, amount: 10.50, rejection_reason: too_late}
        - {premium_id: PR3, amount: null, rejection_reason: invalid_amount}
        - {premium_id: PR4, amount: null, rejection_reason: invalid_amount}
        - {premium_id: PR5, amount: -0.01, rejection_reason: negative_amount}
        - {premium_id: PR6, amount: 10.50, rejection_reason: invalid_booked_on}
        - {premium_id: PR7, amount: 10.50, rejection_reason: dated_in_future}
        - {premium_id: PR8, amount: 10.50, rejection_reason: dated_in_future}
