insurer:
  target: duckdb
  outputs:
    duckdb:
      type: duckdb
      path: warehouse.duckdb
      threads: 4
    # The cluster that `make trino` starts. For your own, change these lines: `database` must be an Iceberg catalog.
    trino:
      type: trino
      method: none
      host: 127.0.0.1
      port: "{{ env_var('TRINO_PORT', '18080') | int }}"
      user: weir
      database: iceberg
      schema: main
      timezone: UTC
      threads: 4
    # The server that `scripts/postgres start` starts. It needs PostgreSQL 15 or newer, for MERGE.
    postgres:
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('POSTGRES_PORT', '15432') | int }}"
      user: weir
      password: ""
      dbname: postgres
      schema: main
      threads: 4
    # The server that `scripts/spark start` starts. For your own, change these lines: its catalog must be Iceberg's.
    spark:
      type: spark
      method: thrift
      host: 127.0.0.1
      port: "{{ env_var('SPARK_PORT', '10010') | int }}"
      user: weir
      schema: main
      # The server itself waits before it answers a poll. By default dbt-spark waits 5 seconds more.
      poll_interval: 0
      threads: 4
