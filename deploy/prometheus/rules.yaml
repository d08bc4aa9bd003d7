# Alerts on the /metrics of Weir's coordinators. List this file under `rule_files` in Prometheus's configuration.
groups:
  - name: weir
    rules:
      - alert: WeirJobFailed
        expr: weir_job_findings{kind="JOB_FAILED"} > 0
        labels: {severity: critical}
        annotations:
          summary: Job {{ $labels.job_name }} has failed.
          description: "`weir status {{ $labels.job_id }}` gives the cause, and says how to go on."
      - alert: WeirJobNotRunning
        expr: weir_job_running == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Job {{ $labels.job_name }} has failed, waits for slots or keeps restarting.
          description: "`weir status {{ $labels.job_id }}` says which."
      - alert: WeirJobHasFindings
        expr: weir_job_findings > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_name }} has the finding {{ $labels.kind }}.
          description: "`weir status {{ $labels.job_id }}` gives the cause and the cure."
      - alert: WeirCheckpointsStale
        expr: time() - weir_job_checkpoint_timestamp_seconds > 300
        labels: {severity: critical}
        annotations:
          summary: Job {{ $labels.job_name }} has committed no output for {{ $value | humanizeDuration }}.
          description: "`weir status {{ $labels.job_id }}` shows its checkpoints."
      - alert: WeirWatermarkLagging
        expr: weir_operator_watermark_lag_seconds > 600
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_name }} is {{ $value | humanizeDuration }} behind at {{ $labels.operator }}.
          description: "`weir status {{ $labels.job_id }}` shows what holds it back."
      - alert: WeirRowsDropped
        expr: increase(weir_operator_dropped_rows_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_name }} has lost rows at {{ $labels.operator }}.
          description: "`weir status {{ $labels.job_id }}` says whether they were late, bad or shed."
      - alert: WeirNoLeader
        expr: absent(weir_coordinator_leads == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No coordinator leads.
          description: No job runs, and none of the other alerts can fire.
