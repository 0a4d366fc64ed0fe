# Example alerts on "cgleash-report summary --since 1d --format prometheus". See docs/fleet.md.
# A host has a series only while it is listed, so each alert ends when its kills leave that day.
groups:
  - name: cgleash
    rules:
      - alert: HostKillsJobs
        expr: cgleash_killing_host_kills > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} killed {{ $value }} jobs that were within their own memory limits"
      - alert: HostHasManyMemoryKills
        expr: cgleash_suspect_host_kills > 0
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.host }} had {{ $value }} kills, far more than the other hosts"
