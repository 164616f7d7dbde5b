# Every instance reports every table, so the tables' alerts take one figure for each job.
# If the page is behind a proxy, put its address in the status_page annotations.
groups:
  - name: driftgate
    rules:
      - alert: DriftgateTableHeld
        expr: max by (job, pipeline, table, cause) (driftgate_hold_age_seconds{cause!="outside_window"})
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} has been held for {{ $value | humanizeDuration }}: {{ $labels.cause }}"
          description: Its records wait in Kafka, and the other tables go on. The status page, or `driftgate status`, has what changed and the commands that lift the hold.
          status_page: &table >-
            {{ with printf "driftgate_build_info{job=%q}" $labels.job | query }}http://{{ . | first | label "instance" }}{{ end }}/table?pipeline={{ urlquery $labels.pipeline }}&name={{ urlquery $labels.table }}
          runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/holds.md#{{ $labels.cause }}

      - alert: DriftgateHoldNearRetention
        expr: min by (job, pipeline, table, cause) (driftgate_hold_retention_left_seconds) < 6 * 3600
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Kafka may delete the held records of {{ $labels.table }} in {{ $value | humanizeDuration }}"
          description: Lift the hold, or raise the retention of the topic that the status page names.
          status_page: *table
          runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgateholdnearretention

      - alert: DriftgateTableNeedsSnapshot
        expr: max by (job, pipeline, table) (driftgate_table_needs_snapshot) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} may differ from its source"
          description: It goes on loading. The status page, or `driftgate status`, says why. A resync or a full refresh repairs it.
          status_page: *table
          runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatetableneedssnapshot

      - alert: DriftgateTablesStalled
        expr: count by (job, pipeline) (max by (job, pipeline, table) (driftgate_stall_age_seconds))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Tables of {{ $labels.pipeline }} that are not held and do not move: {{ $value }}"
          status_page: &tables >-
            {{ with printf "driftgate_build_info{job=%q}" $labels.job | query }}http://{{ . | first | label "instance" }}{{ end }}/
          runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/holds.md#stalls

      - alert: DriftgateFallingBehind
        expr: |
          max by (job, pipeline) (
            driftgate_table_lag_records > 10000
            and deriv(driftgate_table_lag_records[15m]) > 0
            unless on (job, pipeline, table) (driftgate_hold_age_seconds or driftgate_stall_age_seconds)
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} is {{ $value | humanize }} records behind, and that grows"
          status_page: *tables
          runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatefallingbehind

      - alert: DriftgateDeadLetters
        # The second half is for a series that begins above 0, in which increase sees nothing.
        expr: |
          sum by (job, pipeline, table) (
            increase(driftgate_dead_letters_total[15m]) > 0
            or (driftgate_dead_letters_total > 0 unless last_over_time(driftgate_dead_letters_total[1h] offset 15m))
          )
        labels: {severity: warning}
        annotations:
          summary: "Records for {{ $labels.table }} have gone to dead letters"
          description: "`driftgate dead-letters list` groups them by cause."
          runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatedeadletters

      - alert: DriftgateReportsUnrelayed
        expr: max by (job, pipeline) (driftgate_unrelayed_reports) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Reports of {{ $labels.pipeline }} that have not reached the reports topic: {{ $value }}"
          runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatereportsunrelayed

      - alert: DriftgateNotMoving
        expr: driftgate_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "driftgate at {{ $labels.instance }} has stopped moving"
          status_page: http://{{ $labels.instance }}/
          runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatenotmoving

      - alert: DriftgateReloadFailed
        expr: driftgate_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "driftgate at {{ $labels.instance }} could not reload its file, and would not start with it"
          status_page: http://{{ $labels.instance }}/
          runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatereloadfailed

      - alert: DriftgateMetricsStale
        expr: driftgate_survey_age_seconds > 600 and driftgate_ready == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "driftgate at {{ $labels.instance }} cannot see the tables, so a hold may go unnoticed"
          status_page: http://{{ $labels.instance }}/
          runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatemetricsstale

      - alert: DriftgateDown
        # A job that had instances in the last day and has none, or no job at all.
        expr: |
          (group by (job) (last_over_time(driftgate_build_info[1d])) unless group by (job) (driftgate_build_info))
          or absent_over_time(driftgate_build_info[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No instance of driftgate answers Prometheus
          runbook_url: https://github.com/driftgate/driftgate/blob/main/docs/alerts.md#driftgatedown
