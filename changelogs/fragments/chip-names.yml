---
minor_changes:
  - >-
    All output names a chip by its physical id, as "chip 5" or "chips 0-3, 6". Where a card may have to be pulled, it adds
    the serial number and the PCI address. The keys and values in JSON that identify a chip are unchanged.
    ``ascend_device`` also accepts ``chip 5`` and ``NPU 2:1``.
  - >-
    The alerts ``AscendChipUnhealthy`` and ``AscendChipWarning`` name the chip by its physical id, with its card's serial number.
    Copy ``examples/prometheus-rules.yml`` again to get this.
  - The plan of ``repair`` says how many Pods of each owner it evicts.
  - After a card is swapped, ``repair`` gives the new and the old serial number, also as ``new_cards`` in ``repair.json``.
  - For a bad chip, the checks ``chips.health`` and ``node.resources`` both suggest ``repair``.
