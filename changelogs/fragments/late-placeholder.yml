---
bugfixes:
  - A bastion that was suspended during a drain could wake up after another run had finished the node, and leave a placeholder Pod
    that kept a new device plugin's Pod off that node. It now deletes that Pod.
