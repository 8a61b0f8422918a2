---
add object.playbook:
  - name: quarantine
    description: Close a node with a reason, or verify it and open it again
minor_changes:
  - >-
    Rollouts skip a quarantined node, and it does not count against their limit. ``ascend_upgrade_quarantined`` brings
    it up to date.
  - >-
    ``repair`` opens a case for each card that must be replaced. The report, the metrics and ``explain`` list closed
    nodes and open cases.
breaking_changes:
  - >-
    ``repair`` quarantines a node that would give work to a card that must be replaced. It used to keep its claim, which
    stopped every rollout. Such a Node now has the label ``npuops.ascend/closed=quarantined`` in place of
    ``npuops.ascend/upgrade=failed``, so change any query for that label. After the swap, ``repair`` opens the node only
    if it has the inventory's versions, and otherwise names the ``upgrade`` command to run first.
