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
