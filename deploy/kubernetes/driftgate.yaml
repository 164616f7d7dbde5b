kafka: {brokers: [kafka:9092]}
http: {listen: 0.0.0.0:9480} # for the probes and Prometheus
connections:
  dwh: ${DWH_URL}
pipelines:
  - name: shop
    source: {topics: [extracts]}
    sink:
      table: {schema: landing}
      options:
        on_bad_record: dead_letter
