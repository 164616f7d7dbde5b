kafka:
  brokers: [127.0.0.1:9092]
connections:
  dwh: sqlite:shop.db # or postgres://user:${PASSWORD}@host/database
pipelines:
  - name: shop
    source:
      topics: [extracts]
    sink:
      connection_id: dwh
      table: {name: "{table}"}
      options:
        schema_evolution: {mode: widening, lock_budget: 2s}
