package events

import _ "embed" // for the schema

// DriftReportSchema is the JSON Schema of a DriftReport, as driftgate puts it in a registry.
//
//go:embed drift-report.schema.json
var DriftReportSchema string
