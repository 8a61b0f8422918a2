---
rule_files: [../../examples/prometheus-rules.yml]
evaluation_interval: 5m
tests:
  - name: a stopped audit is one alert
    interval: 5m
    input_series:
      - {series: ascend_audit_timestamp_seconds, values: 0x700}
      - {series: 'ascend_node_last_seen_timestamp_seconds{node="a"}', values: 0x700}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 25h, exp_samples: []}
      - expr: count by (alertname, alertstate) (ALERTS)
        eval_time: 55h
        exp_samples: [{labels: '{alertname="AscendAuditStopped", alertstate="firing"}', value: 1}]
  - name: so are metrics that are gone
    promql_expr_test:
      - expr: count by (alertname, alertstate) (ALERTS)
        eval_time: 20m
        exp_samples: [{labels: '{alertname="AscendAuditStopped", alertstate="firing"}', value: 1}]
  - name: each fault has one alert, and a sound node none
    input_series:
      - {series: ascend_audit_timestamp_seconds, values: "200000"}
      - {series: 'ascend_node_last_seen_timestamp_seconds{node="sound"}', values: "110000"}
      - {series: 'ascend_node_last_seen_timestamp_seconds{node="lost"}', values: "10000"}
      - {series: 'ascend_chip_healthy{node="sound"}', values: "1"}
      - {series: 'ascend_chip_healthy{node="chip"}', values: "0"}
      - {series: 'ascend_chip_info{node="sound", health="OK"}', values: "1"}
      - {series: 'ascend_chip_info{node="chip", health="Alarm"}', values: "1"}
      - {series: 'ascend_node_check{node="chip", check="chips.health", status="fail"}', values: "1"}
      - {series: 'ascend_node_check{node="sound", check="driver.files", status="warn"}', values: "1"}
      - {series: 'ascend_node_check{node="down", check="node.reachable", status="unknown"}', values: "1"}
      - {series: 'ascend_node_check{node="kernel", check="driver.next_boot", status="fail"}', values: "1"}
      - {series: 'ascend_node_reboot_ready{node="kernel"}', values: "0"}
      - {series: 'ascend_node_reboot_ready{node="sound"}', values: "1"}
      - {series: 'ascend_cluster_check{check="cluster.api", status="pass"}', values: "1"}
      - {series: 'ascend_cluster_check{check="cluster.admission", status="fail"}', values: "1"}
      - {series: ascend_fabric_passing, values: "0"}
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 0m
        exp_samples:
          - {labels: '{alertname="AscendNodeNotSeen", node="lost"}', value: 1}
          - {labels: '{alertname="AscendChipUnhealthy", node="chip"}', value: 1}
          - {labels: '{alertname="AscendNodeCheckFails", node="down"}', value: 1}
          - {labels: '{alertname="AscendNodeWouldLoseItsDriver", node="kernel"}', value: 1}
          - {labels: '{alertname="AscendClusterCheckFails"}', value: 1}
          - {labels: '{alertname="AscendFabricNotProved"}', value: 1}
  - name: an alert names a chip by its physical id, or else in npu-smi's terms
    input_series:
      - {series: 'ascend_chip_healthy{node="duo", npu_id="2", chip_id="1"}', values: "0"}
      - series: 'ascend_chip_info{node="duo", npu_id="2", chip_id="1", physical_id="5", serial="SN", bus_id="0c:00.0", health="Alarm"}'
        values: "1"
      - {series: 'ascend_chip_info{node="old", npu_id="2", chip_id="1", health="Warning"}', values: "1"}
    alert_rule_test:
      - alertname: AscendChipUnhealthy
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: critical, node: duo, npu_id: "2", chip_id: "1", physical_id: "5", serial: SN, bus_id: "0c:00.0"}
            exp_annotations:
              summary: Chip 5 of duo has a fault (serial number SN, PCI address 0c:00.0).
              runbook_url: docs/repair.md
      - alertname: AscendChipWarning
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: warning, node: old, npu_id: "2", chip_id: "1", health: Warning}
            exp_annotations:
              summary: npu-smi's NPU 2:1 of old reports a warning (serial number not known, PCI address not known).
              runbook_url: docs/repair.md
  - name: each live fault has one alert, and a sound chip none
    interval: 5m
    input_series:
      - {series: 'npu_chip_info_health_status{node="sound"}', values: 1x40}
      - {series: 'npu_chip_info_link_status{node="sound"}', values: 1x40}
      - {series: 'npu_chip_info_hbm_ecc_double_bit_error_cnt{node="sound"}', values: 2x40}
      - {series: 'npu_chip_link_up_num{node="sound"}', values: 7x3 8x36}
      - {series: 'npu_chip_info_temperature{node="sound"}', values: 89x40}
      - {series: 'npu_chip_info_error_code{node="sound"}', values: 0x40}
      - {series: 'npu_chip_info_hbm_ecc_double_bit_isolated_pages_cnt{node="sound"}', values: 63x40}
      - {series: 'up{node="sound", job="npu-exporter"}', values: 1x40}
      - {series: 'npu_chip_info_link_status{node="no-cable"}', values: 0x40}
      - {series: 'npu_chip_info_health_status{node="blip"}', values: 1 1 1 1 1 1 0 1x33}
      - {series: 'npu_chip_info_health_status{node="sick"}', values: 1 0x39}
      - {series: 'npu_chip_info_error_code{node="sick"}', values: _ 2162169857x39}
      - {series: 'npu_chip_info_health_status{node="unread"}', values: 1 -1x39}
      - {series: 'npu_chip_info_health_status{node="code"}', values: 1x40}
      - {series: 'npu_chip_info_error_code{node="code"}', values: _ 2162169857x39}
      - {series: 'npu_chip_info_health_status{node="gone"}', values: 1 stale}
      - {series: 'up{node="gone", job="npu-exporter"}', values: 1x40}
      - {series: 'npu_chip_info_hbm_ecc_double_bit_error_cnt{node="ecc", pod_name="a"}', values: 0 0 stale}
      - {series: 'npu_chip_info_hbm_ecc_double_bit_error_cnt{node="ecc", pod_name="b"}', values: _ _ 1x38}
      - {series: 'npu_chip_info_hbm_ecc_double_bit_isolated_pages_cnt{node="worn"}', values: 64x40}
      - {series: 'npu_chip_info_temperature{node="hot"}', values: 90x40}
      - {series: 'npu_chip_info_link_status{node="down"}', values: 1 0x39}
      - {series: 'npu_chip_link_up_num{node="flaps"}', values: 1 2 3 4x37}
      - {series: 'up{node="dead", job="npu-exporter"}', values: 1 0x39}
      - {series: 'npu_chip_info_health_status{node="dead"}', values: 1 stale}
      - {series: 'up{node="paused", job="npu-exporter"}', values: 1 stale}
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertstate="firing", alertname!="AscendAuditStopped"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="AscendLiveChipUnhealthy", node="sick"}', value: 1}
          - {labels: '{alertname="AscendLiveChipUnhealthy", node="unread"}', value: 1}
          - {labels: '{alertname="AscendLiveFaultCode", node="code"}', value: 1}
          - {labels: '{alertname="AscendLiveChipGone", node="gone"}', value: 1}
          - {labels: '{alertname="AscendLiveMemoryErrors", node="ecc"}', value: 1}
          - {labels: '{alertname="AscendLiveMemoryWornOut", node="worn"}', value: 1}
          - {labels: '{alertname="AscendLiveChipHot", node="hot"}', value: 1}
          - {labels: '{alertname="AscendLiveLinkDown", node="down"}', value: 1}
          - {labels: '{alertname="AscendLiveLinkFlaps", node="flaps"}', value: 1}
          - {labels: '{alertname="AscendExporterDown", node="dead"}', value: 1}
      - expr: count by (alertname, node) (ALERTS{alertstate="firing", alertname!="AscendAuditStopped"})
        eval_time: 150m
        exp_samples:
          - {labels: '{alertname="AscendLiveChipUnhealthy", node="sick"}', value: 1}
          - {labels: '{alertname="AscendLiveChipUnhealthy", node="unread"}', value: 1}
          - {labels: '{alertname="AscendLiveFaultCode", node="code"}', value: 1}
          - {labels: '{alertname="AscendLiveChipGone", node="gone"}', value: 1}
          - {labels: '{alertname="AscendLiveMemoryWornOut", node="worn"}', value: 1}
          - {labels: '{alertname="AscendLiveChipHot", node="hot"}', value: 1}
          - {labels: '{alertname="AscendLiveLinkDown", node="down"}', value: 1}
          - {labels: '{alertname="AscendExporterDown", node="dead"}', value: 1}
          - {labels: '{alertname="AscendExporterGone", node="paused"}', value: 1}
  - name: a warning is an alert after a week
    interval: 5m
    input_series:
      - {series: 'ascend_node_check{node="a", check="driver.files", status="warn"}', values: 1x2100}
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertstate="firing", alertname!="AscendAuditStopped"})
        eval_time: 6d
        exp_samples: []
      - expr: count by (alertname, node) (ALERTS{alertstate="firing", alertname!="AscendAuditStopped"})
        eval_time: 170h
        exp_samples:
          - {labels: '{alertname="AscendCheckKeepsWarning", node="a"}', value: 1}
  - name: a PCI address that was not read once, and counters that a reset has cleared, raise no alert
    interval: 1m
    input_series:
      - {series: 'npu_chip_info_health_status{node="a", id="0", pcie_bus_info="0000:C1:00.0"}', values: 1x10 _ 1x40}
      - {series: 'npu_chip_info_health_status{node="a", id="0"}', values: _x11 1}
      - {series: 'up{node="a", job="npu-exporter"}', values: 1x50}
      - {series: 'npu_chip_info_hbm_ecc_double_bit_error_cnt{node="b", id="0", pod_name="job"}', values: 2x38}
      - {series: 'npu_chip_info_hbm_ecc_double_bit_error_cnt{node="b", id="0"}', values: _x39 0x10}
      - {series: 'npu_chip_link_up_num{node="b", id="0", pod_name="job"}', values: 7x38}
      - {series: 'npu_chip_link_up_num{node="b", id="0"}', values: _x39 1x10}
    promql_expr_test:
      - {expr: 'ALERTS{alertname=~"AscendLive.*"}', eval_time: 41m, exp_samples: []}
