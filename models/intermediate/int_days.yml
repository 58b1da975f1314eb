models:
  - name: int_days
    description: One row per day for 10,000 days. dbt asks for such a time spine in any project that has metrics.
    config:
      tags: [experiments]
    time_spine:
      standard_granularity_column: date_day
    columns:
      - {name: date_day, granularity: day}
