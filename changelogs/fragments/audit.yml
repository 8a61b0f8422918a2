---
minor_changes:
  - "``site`` and ``verify`` write ``metrics.prom`` and ``chips.csv`` for the whole fleet, and say what is new since the last run."
  - Alert rules for Prometheus are in ``examples/prometheus-rules.yml``.
  - The report folder's ``history/`` keeps each playbook's last 100 results (``ascend_history_runs``).
  - Each playbook ends with a plain summary, with nodes as ranges, and writes it as ``summary.txt``.
  - "``report.html`` has a map of all chips, folds sound nodes away, and finds a node by name, serial number or job."
  - Whatever cordons a node posts Events on it, if the bastion may create ``events``.
  - "``npu_cluster_exporter_image`` deploys Huawei's npu-exporter."
bugfixes:
  - The report's ``firmware`` is the version that the cards run. It was empty unless the firmware's package had been installed.
