# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a hold is one alert, whatever the instances, and waiting for a window is none
    interval: 1m
    input_series:
      - {series: 'driftgate_build_info{job="dg", instance="a:9480"}', values: 1x120}
      - {series: 'driftgate_hold_age_seconds{job="dg", instance="a:9480", pipeline="shop", table="a&b", cause="breaking_change"}', values: 0+60x10 stale}
      - {series: 'driftgate_hold_age_seconds{job="dg", instance="b:9480", pipeline="shop", table="a&b", cause="breaking_change"}', values: 0+60x10 stale}
      - {series: 'driftgate_hold_age_seconds{job="dg", instance="a:9480", pipeline="shop", table="a&b", cause="outside_window"}', values: 0+60x20}
      - {series: 'driftgate_hold_retention_left_seconds{job="dg", instance="a:9480", pipeline="shop", table="a&b", cause="breaking_change"}', values: 21900-60x10}
      - {series: 'driftgate_hold_retention_left_seconds{job="dg", instance="a:9480", pipeline="shop", table="kept", cause="truncate"}', values: Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf}
    alert_rule_test:
      - {alertname: DriftgateTableHeld, eval_time: 1m}
      - alertname: DriftgateTableHeld
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: dg, pipeline: shop, table: a&b, cause: breaking_change}
            exp_annotations:
              summary: "a&b has been held for 5m 0s: breaking_change"
              description: Its records wait in Kafka, and the other tables go on. The status page, or `driftgate status`, has what changed and the commands that lift the hold.
              status_page: http://a:9480/table?pipeline=shop&name=a%26b
              runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/holds.md#breaking_change
      - {alertname: DriftgateTableHeld, eval_time: 12m}
      - {alertname: DriftgateHoldNearRetention, eval_time: 5m}
      - alertname: DriftgateHoldNearRetention
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: dg, pipeline: shop, table: a&b, cause: breaking_change}
            exp_annotations:
              summary: Kafka may delete the held records of a&b in 5h 55m 0s
              description: Lift the hold, or raise the retention of the topic that the status page names.
              status_page: http://a:9480/table?pipeline=shop&name=a%26b
              runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgateholdnearretention

  - name: a table that needs a snapshot is one alert, until it is repaired
    interval: 1m
    input_series:
      - {series: 'driftgate_build_info{job="dg", instance="a:9480"}', values: 1x120}
      - {series: 'driftgate_table_needs_snapshot{job="dg", instance="a:9480", pipeline="shop", table="t"}', values: 2x10 0x10}
      - {series: 'driftgate_table_needs_snapshot{job="dg", instance="b:9480", pipeline="shop", table="t"}', values: 2x10 0x10}
      - {series: 'driftgate_table_needs_snapshot{job="dg", instance="a:9480", pipeline="shop", table="right"}', values: 0x20}
    alert_rule_test:
      - alertname: DriftgateTableNeedsSnapshot
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: dg, pipeline: shop, table: t}
            exp_annotations:
              summary: t may differ from its source
              description: It goes on loading. The status page, or `driftgate status`, says why. A resync or a full refresh repairs it.
              status_page: http://a:9480/table?pipeline=shop&name=t
              runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatetableneedssnapshot
      - {alertname: DriftgateTableNeedsSnapshot, eval_time: 15m}

  - name: lag counts only where it grows, in a table that is neither held nor stalled
    interval: 1m
    input_series:
      - {series: 'driftgate_build_info{job="dg", instance="a:9480"}', values: 1x120}
      - {series: 'driftgate_table_lag_records{job="dg", instance="a:9480", pipeline="slow", table="t"}', values: 20000+1000x60}
      - {series: 'driftgate_table_lag_records{job="dg", instance="a:9480", pipeline="recovering", table="t"}', values: 900000-1000x60}
      - {series: 'driftgate_table_lag_records{job="dg", instance="a:9480", pipeline="held", table="t"}', values: 20000+1000x60}
      - {series: 'driftgate_hold_age_seconds{job="dg", instance="a:9480", pipeline="held", table="t", cause="truncate"}', values: 0+60x60}
      - {series: 'driftgate_table_lag_records{job="dg", instance="a:9480", pipeline="stalled", table="t"}', values: 20000+1000x60}
      - {series: 'driftgate_stall_age_seconds{job="dg", instance="a:9480", pipeline="stalled", table="t"}', values: 0+60x60}
      - {series: 'driftgate_stall_age_seconds{job="dg", instance="b:9480", pipeline="stalled", table="t"}', values: 0+60x60}
    alert_rule_test:
      - {alertname: DriftgateFallingBehind, eval_time: 20m}
      - alertname: DriftgateFallingBehind
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: dg, pipeline: slow}
            exp_annotations:
              summary: slow is 60k records behind, and that grows
              status_page: http://a:9480/
              runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatefallingbehind
      - {alertname: DriftgateTablesStalled, eval_time: 10m}
      - alertname: DriftgateTablesStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: dg, pipeline: stalled}
            exp_annotations:
              summary: "Tables of stalled that are not held and do not move: 1"
              status_page: http://a:9480/
              runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/holds.md#stalls

  - name: dead letters show even in a table's first batch
    interval: 1m
    input_series:
      - {series: 'driftgate_dead_letters_total{job="dg", instance="a:9480", pipeline="shop", table="old"}', values: 0x30 2x60}
      - {series: 'driftgate_dead_letters_total{job="dg", instance="a:9480", pipeline="shop", table="new"}', values: _x30 1x60}
    alert_rule_test:
      - {alertname: DriftgateDeadLetters, eval_time: 20m}
      - alertname: DriftgateDeadLetters
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: dg, pipeline: shop, table: old}
            exp_annotations:
              summary: Records for old have gone to dead letters
              description: "`driftgate dead-letters list` groups them by cause."
              runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatedeadletters
          - exp_labels: {severity: warning, job: dg, pipeline: shop, table: new}
            exp_annotations:
              summary: Records for new have gone to dead letters
              description: "`driftgate dead-letters list` groups them by cause."
              runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatedeadletters
      - {alertname: DriftgateDeadLetters, eval_time: 60m}

  - name: an instance in trouble
    interval: 1m
    input_series:
      - {series: 'driftgate_ready{job="dg", instance="a:9480"}', values: 1x10 0x30}
      - {series: 'driftgate_ready{job="dg", instance="b:9480"}', values: 1x40}
      - {series: 'driftgate_survey_age_seconds{job="dg", instance="a:9480"}', values: 0+60x40}
      - {series: 'driftgate_survey_age_seconds{job="dg", instance="b:9480"}', values: 0+60x40}
      - {series: 'driftgate_reload_failed{job="dg", instance="a:9480"}', values: 0x10 1x30}
      - {series: 'driftgate_unrelayed_reports{job="dg", instance="a:9480", pipeline="shop"}', values: 0 3 0x8 2x30}
    alert_rule_test:
      - {alertname: DriftgateNotMoving, eval_time: 13m}
      - alertname: DriftgateNotMoving
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: dg, instance: "a:9480"}
            exp_annotations:
              summary: driftgate at a:9480 has stopped moving
              status_page: http://a:9480/
              runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatenotmoving
      - {alertname: DriftgateReloadFailed, eval_time: 10m}
      - alertname: DriftgateReloadFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: dg, instance: "a:9480"}
            exp_annotations:
              summary: driftgate at a:9480 could not reload its file, and would not start with it
              status_page: http://a:9480/
              runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatereloadfailed
      - {alertname: DriftgateMetricsStale, eval_time: 10m}
      - alertname: DriftgateMetricsStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: dg, instance: "b:9480"}
            exp_annotations:
              summary: driftgate at b:9480 cannot see the tables, so a hold may go unnoticed
              status_page: http://b:9480/
              runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatemetricsstale
      - {alertname: DriftgateReportsUnrelayed, eval_time: 12m}
      - alertname: DriftgateReportsUnrelayed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: dg, pipeline: shop}
            exp_annotations:
              summary: "Reports of shop that have not reached the reports topic: 2"
              runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatereportsunrelayed

  - name: a job is down when its last instance is
    interval: 1m
    input_series:
      - {series: 'driftgate_build_info{job="dg", instance="a:9480"}', values: 1x5 stale}
      - {series: 'driftgate_build_info{job="dg", instance="b:9480"}', values: 1x20 stale}
      - {series: 'driftgate_build_info{job="other", instance="c:9480"}', values: 1x40}
    alert_rule_test:
      - {alertname: DriftgateDown, eval_time: 15m}
      - alertname: DriftgateDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: dg}
            exp_annotations:
              summary: No instance of driftgate answers Prometheus
              runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatedown
