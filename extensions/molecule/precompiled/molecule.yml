---
# The nodes are in tests/lab/scenarios.py, and the steps in ../config.yml.
scenario:
  name: precompiled
