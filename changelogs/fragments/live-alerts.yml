---
minor_changes:
  - The example alert rules now also watch npu-exporter's series, and checks that have warned for a week. There is an example
    Grafana dashboard. See docs/alerts.md.
