---
breaking_changes:
  - >-
    ``verify`` and ``site`` fail a node that has a chip with 64 or more isolated pages (``chips.ecc``), or whose HCCS
    health is NOK (``chips.hccs``). Rollouts then skip that node as they do for any failed check. Run ``verify`` before
    your next rollout, and quarantine such nodes.
minor_changes:
  - >-
    ``verify`` warns of lost HCCS lanes, of a narrow or slow PCIe link, of a hot chip, and of 16 or more isolated pages.
