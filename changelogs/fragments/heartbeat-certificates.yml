---
bugfixes:
  - >-
    With Python 3.13 on the bastion and certificates inside the kubeconfig, ``maintain`` could not keep its claim alive between tasks.
