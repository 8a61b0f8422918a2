---
bugfixes:
  - >-
    A Docker container that keeps crashing on a chip was not counted as work if its process ended just while the node was inspected.
