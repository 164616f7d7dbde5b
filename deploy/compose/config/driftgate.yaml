kafka: {brokers: [kafka:19092]}
schema_registry: {url: http://registry:8081}
http: {listen: 0.0.0.0:9480} # in the container; compose.yaml publishes it on loopback
connections:
  dwh: ${DWH_URL}
pipelines:
  - name: shop
    source: {topics: [extracts]}
    sink:
      table: {schema: landing}
      options:
        on_bad_record: dead_letter
