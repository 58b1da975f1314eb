models:
  - name: stg_quote_events
    description: Delivered quote events, typed and held to their taxonomy.
    config:
      tags: [experiments]
      meta:
        event_time_column: occurred_at
        event_taxonomy:
          - {name: quote_started, version: 1, required: [visitor_id, quote_id]}
          - {name: price_shown, version: 1, required: [visitor_id, quote_id, premium], deprecated: Names no variant.}
          - {name: price_shown, version: 2, required: [visitor_id, quote_id, premium, experiment, variant]}
          - {name: policy_bought, version: 1, required: [visitor_id, quote_id, premium]}
    columns:
      - {name: loaded_at, data_tests: [not_null]}
