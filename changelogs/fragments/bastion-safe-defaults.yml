---
bugfixes:
  - >-
    With several files in ``KUBECONFIG``, the first file that sets a current context decides, as it does for kubectl.
    The last one did, so a playbook could work on another cluster than kubectl. If you relied on that, set
    ``ascend_context``. An empty file in the list is skipped.
