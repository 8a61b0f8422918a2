---
# Put your own address for the manual before each runbook.
groups:
  # Alerts on metrics.prom, for an audit that runs each night.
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
      - alert: AscendCheckKeepsWarning
        expr: >-
          ascend_node_check{status="warn"} or ascend_cluster_check{status="warn"}
        for: 7d
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.check }} has warned for a week{{ if $labels.node }} on {{ $labels.node }}{{ end }}.
          runbook_url: docs/troubleshooting.md
  # Alerts on npu-exporter, scraped as in docs/monitoring.md. Its series change their labels with each Pod, so each rule drops those.
  # The series with the old labels stays for 5 minutes, so a rule on a counter takes the lower of the two.
  - name: ascend-live
    rules:
      - alert: AscendLiveChipUnhealthy
        expr: >-
          min by (node, id, pcie_bus_info) (npu_chip_info_health_status) != 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            Chip {{ $labels.id }} of {{ $labels.node }} (PCI address {{ $labels.pcie_bus_info }}) is not healthy.
          runbook_url: docs/alerts.md#a-chip-has-a-fault
      - alert: AscendLiveFaultCode
        expr: >-
          max by (node, id, pcie_bus_info) (npu_chip_info_error_code) > 0
          unless min by (node, id, pcie_bus_info) (npu_chip_info_health_status) != 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Chip {{ $labels.id }} of {{ $labels.node }} (PCI address {{ $labels.pcie_bus_info }}) has a fault code.
          runbook_url: docs/alerts.md#a-chip-has-a-fault
      - alert: AscendLiveChipGone
        expr: >-
          (max by (node, id, pcie_bus_info) (max_over_time(npu_chip_info_health_status[1d]))
          unless on (node, id) npu_chip_info_health_status)
          and on (node) up{job="npu-exporter"} == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: >-
            Chip {{ $labels.id }} of {{ $labels.node }} (PCI address {{ $labels.pcie_bus_info }}) is no longer reported.
          runbook_url: docs/alerts.md#a-chip-has-a-fault
      - alert: AscendLiveMemoryErrors
        expr: >-
          min by (node, id, pcie_bus_info) (npu_chip_info_hbm_ecc_double_bit_error_cnt)
          > min by (node, id, pcie_bus_info) (min_over_time(npu_chip_info_hbm_ecc_double_bit_error_cnt[1h]))
        labels: {severity: critical}
        annotations:
          summary: >-
            Chip {{ $labels.id }} of {{ $labels.node }} (PCI address {{ $labels.pcie_bus_info }}) has had an uncorrectable memory error in the last hour.
          runbook_url: docs/alerts.md#memory-errors
      - alert: AscendLiveMemoryWornOut
        expr: >-
          max by (node, id, pcie_bus_info) (npu_chip_info_hbm_ecc_double_bit_isolated_pages_cnt) >= 64
        labels: {severity: warning}
        annotations:
          summary: >-
            Chip {{ $labels.id }} of {{ $labels.node }} (PCI address {{ $labels.pcie_bus_info }}) has isolated {{ $value }} pages of its memory.
          runbook_url: docs/alerts.md#memory-errors
      - alert: AscendLiveChipHot
        expr: >-
          max by (node, id, pcie_bus_info) (npu_chip_info_temperature) >= 90
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Chip {{ $labels.id }} of {{ $labels.node }} (PCI address {{ $labels.pcie_bus_info }}) is at {{ $value }} degrees Celsius.
          runbook_url: docs/alerts.md#a-chip-is-hot
      - alert: AscendLiveLinkDown
        # A port that has not been up for a week is taken to have no cable.
        expr: >-
          min by (node, id, pcie_bus_info) (npu_chip_info_link_status) != 1
          and max by (node, id, pcie_bus_info) (max_over_time(npu_chip_info_link_status[7d])) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            Chip {{ $labels.id }} of {{ $labels.node }} (PCI address {{ $labels.pcie_bus_info }}) has lost its link.
          runbook_url: docs/alerts.md#a-link-is-down-or-flaps
      - alert: AscendLiveLinkFlaps
        expr: >-
          min by (node, id, pcie_bus_info) (npu_chip_link_up_num)
          - min by (node, id, pcie_bus_info) (min_over_time(npu_chip_link_up_num[1h])) >= 3
        labels: {severity: warning}
        annotations:
          summary: >-
            Chip {{ $labels.id }} of {{ $labels.node }} (PCI address {{ $labels.pcie_bus_info }}) has lost and found its link {{ $value }} times in an hour.
          runbook_url: docs/alerts.md#a-link-is-down-or-flaps
      - alert: AscendExporterDown
        expr: >-
          max by (node) (up{job="npu-exporter"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The exporter on {{ $labels.node }} does not answer, so its chips are not watched.
          runbook_url: docs/alerts.md#an-exporter-has-stopped
      - alert: AscendExporterGone
        # An upgrade takes the exporter off its node for a while.
        expr: >-
          max by (node) (max_over_time(up{job="npu-exporter"}[1d]))
          unless max by (node) (up{job="npu-exporter"})
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.node }} has no exporter, so its chips are not watched.
          runbook_url: docs/alerts.md#an-exporter-has-stopped
