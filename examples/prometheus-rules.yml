---
# Alerts on metrics.prom, for an audit that runs each night. Put your own address for the manual before each runbook.
groups:
  - name: ascend
    rules:
      - alert: AscendAuditStopped
        expr: time() - ascend_audit_timestamp_seconds > 26 * 3600 or absent(ascend_audit_timestamp_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The fleet has not been verified for more than a day, or its metrics are gone.
          runbook_url: docs/monitoring.md#the-nightly-audit
      - alert: AscendNodeNotSeen
        # Against the audit's time, so that a stopped audit is one alert and not one for each node.
        expr: ascend_node_last_seen_timestamp_seconds < ignoring (node) group_left ascend_audit_timestamp_seconds - 50 * 3600
        labels: {severity: warning}
        annotations:
          summary: No run has reached {{ $labels.node }} for two days.
          runbook_url: docs/monitoring.md#the-nightly-audit
      - alert: AscendChipUnhealthy
        # The physical id and the serial number are labels of ascend_chip_info.
        expr: >-
          max without (health) (ascend_chip_info{health!="Warning"})
          and on (instance, node, npu_id, chip_id) ascend_chip_healthy == 0
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ if $labels.physical_id }}Chip {{ $labels.physical_id }}{{ else }}npu-smi's NPU {{ $labels.npu_id }}:{{ $labels.chip_id }}{{ end }}
            of {{ $labels.node }} has a fault
            (serial number {{ or $labels.serial "not known" }}, PCI address {{ or $labels.bus_id "not known" }}).
          runbook_url: docs/repair.md
      - alert: AscendChipWarning
        expr: ascend_chip_info{health="Warning"}
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ if $labels.physical_id }}Chip {{ $labels.physical_id }}{{ else }}npu-smi's NPU {{ $labels.npu_id }}:{{ $labels.chip_id }}{{ end }}
            of {{ $labels.node }} reports a warning
            (serial number {{ or $labels.serial "not known" }}, PCI address {{ or $labels.bus_id "not known" }}).
          runbook_url: docs/repair.md
      - alert: AscendNodeCheckFails
        expr: >-
          ascend_node_check{status=~"fail|unknown", check!~"chips.health|driver.next_boot"}
          or ascend_node_check{status="unknown", check="chips.health"}
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.check }} on {{ $labels.node }}: {{ $labels.status }}."
          runbook_url: docs/troubleshooting.md
      - alert: AscendNodeWouldLoseItsDriver
        expr: ascend_node_reboot_ready == 0
        labels: {severity: warning}
        annotations:
          summary: After a reboot {{ $labels.node }} may have no driver.
          runbook_url: docs/maintenance.md#kernels
      - alert: AscendClusterCheckFails
        expr: ascend_cluster_check{status=~"fail|unknown"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.check }}: {{ $labels.status }}."
          runbook_url: docs/troubleshooting.md
      - alert: AscendFabricNotProved
        expr: ascend_fabric_passing == 0
        labels: {severity: warning}
        annotations:
          summary: Not every port of the fabric is proved.
          runbook_url: docs/network.md
