---
breaking_changes:
  - >-
    ``site`` cordons a node that it sets up for the first time, just before the node would offer chips, and opens it
    when it has passed its checks. A node that fails stays closed until ``site`` passes. If you run ``site`` without
    the tag ``verify``, follow it with a run that has that tag. Nodes that are set up already are never closed.
minor_changes:
  - >-
    With ``ascend_accept_required``, a new node, and one whose card is replaced, stays closed until ``accept`` passes.
  - >-
    The admission webhook tolerates a cordon, so the next ``site`` on the whole fleet replaces its two Pods.
