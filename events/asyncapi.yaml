asyncapi: 3.0.0
info:
  title: driftgate
  version: "1"
  description: driftgate loads extracts into tables, and reports each decision about their schemas. The topics' names are configured.
  license: {name: Apache-2.0}
defaultContentType: application/json

channels:
  extracts:
    address: extracts
    description: A pipeline's source.topics. It must not be compacted.
    messages:
      extractResult: {$ref: "#/components/messages/extractResult"}
  reports:
    address: driftgate.reports
    description: reports.topic. A report arrives at least once, and a table's reports are in order.
    messages:
      driftReport: {$ref: "#/components/messages/driftReport"}
      framedDriftReport: {$ref: "#/components/messages/framedDriftReport"}

operations:
  load:
    action: receive
    channel: {$ref: "#/channels/extracts"}
  report:
    action: send
    channel: {$ref: "#/channels/reports"}

components:
  messages:
    extractResult:
      name: ExtractResult
      contentType: application/json
      payload: {$ref: extract-result.schema.json}
      bindings:
        kafka:
          key: {type: string, description: "The source's schema.table, so that a table's events stay in one partition."}
      examples:
        - payload:
            version: 1
            source: {system: postgres, schema: public, table: orders}
            schema: [{name: id, dtype: bigint, nullable: false}, [amount, "numeric(18,2)"]]
            key: [id]
            artifact: {rows: [[1, "12.50"], {id: 2, amount: 7}], deletes: [{id: 9}]}
            state: {cursor: "2026-12-01T00:00:00Z"}
            run: {id: r-17, part: 0, last: true}
    driftReport:
      name: DriftReport
      contentType: application/json
      headers:
        allOf:
          - $ref: "#/components/schemas/cloudEvent"
          - properties: {content-type: {const: application/json}}
      payload: {$ref: drift-report.schema.json}
      bindings:
        kafka:
          key: {type: string, description: The report's table.}
    framedDriftReport:
      name: DriftReport
      description: Under reports.format json_schema, a zero byte and the schema's id, in four bytes, go before the JSON.
      contentType: application/octet-stream
      headers:
        allOf:
          - $ref: "#/components/schemas/cloudEvent"
          - properties: {content-type: {const: application/octet-stream}}
      payload: {$ref: drift-report.schema.json}
      bindings:
        kafka:
          key: {type: string, description: The report's table.}
          schemaIdLocation: payload
          schemaIdPayloadEncoding: confluent
          schemaLookupStrategy: TopicNameStrategy
  schemas:
    cloudEvent:
      type: object
      required: [content-type, ce_specversion, ce_id, ce_source, ce_type, ce_subject, ce_time]
      properties:
        content-type: {type: string}
        ce_specversion: {const: "1.0"}
        ce_id: {type: string, description: The report's id.}
        ce_source: {type: string, pattern: ^driftgate/, description: "driftgate/, and the pipeline."}
        ce_type: {type: string, pattern: '^driftgate\.drift\.(created|applied|held|released|recreated|noted)$'}
        ce_subject: {type: string, description: The report's table.}
        ce_time: {type: string, format: date-time}
