# A reading that a GPU lacks has no series, so its rule stays silent.
groups:
  - name: warptape-gpus
    rules:
      - alert: GpuNotAnswering
        expr: warptape_gpu_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} is lost or hung; drain the host
      # A monitor that starts without a GPU has no series of it.
      - alert: GpuMissing
        expr: warptape_gpus < max_over_time(warptape_gpus[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The host {{ $labels.instance }} has fewer GPUs than it had within the last day
      - alert: GpuXid
        expr: increase(warptape_gpu_xids_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} had an Xid error; warptape_gpu_last_xid has its number
      # AMD's GPUs have these in place of Xids.
      - alert: GpuFaultOrReset
        expr: increase(warptape_gpu_events_total{event=~"fault|reset"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} had a {{ $labels.event }}
      - alert: GpuUncorrectedEcc
        expr: increase(warptape_gpu_ecc_uncorrected_errors_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} had an uncorrected memory error
      - alert: GpuRemapPending
        expr: warptape_gpu_remap_pending == 1
        labels: {severity: warning}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} needs a reset to replace rows of its memory
      - alert: GpuRemapFailed
        expr: warptape_gpu_remap_failed == 1
        labels: {severity: critical}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} could not replace rows of its memory
      # Not the power cap, at which a busy GPU is meant to run.
      - alert: GpuThrottled
        expr: avg_over_time(warptape_gpu_throttled{reason=~"thermal|hardware"}[10m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} is slowed ({{ $labels.reason }}); check cooling and power
      - alert: GpuNvlinkDown
        expr: warptape_gpu_nvlinks_up < max_over_time(warptape_gpu_nvlinks_up[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} has lost an NVLink
      - alert: GpuHeldIdle
        expr: warptape_gpu_processes > 0 and avg_over_time(warptape_gpu_utilization_ratio[10m]) < 0.01
        for: 1h
        labels: {severity: info}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} has been held and unused for an hour

  - name: warptape-jobs
    rules:
      - alert: JobStalled
        expr: warptape_job_stalled_seconds > 300
        labels: {severity: critical}
        annotations:
          summary: Process {{ $labels.pid }} on {{ $labels.instance }} is stuck; `warptape last` says in what
      - alert: JobFaulted
        expr: warptape_job_faulted == 1
        labels: {severity: critical}
        annotations:
          summary: Process {{ $labels.pid }} on {{ $labels.instance }} had a fault of its GPU; see `warptape last`
      - alert: JobSlowed
        expr: |
          rate(warptape_job_step_seconds_total[10m]) / rate(warptape_job_steps_total[10m])
            > 1.5 * rate(warptape_job_step_seconds_total[1h] offset 10m) / rate(warptape_job_steps_total[1h] offset 10m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The steps of process {{ $labels.pid }} on {{ $labels.instance }} take over 1.5 times as long as before

  - name: warptape-monitor
    rules:
      - alert: MonitorDown
        expr: up{job="warptape"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The monitor at {{ $labels.instance }} cannot be scraped
      - alert: MonitorTapeDown
        expr: warptape_monitor_tape_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The monitor at {{ $labels.instance }} cannot write its tape; check its disk
