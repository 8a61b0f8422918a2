---
add object.role:
  - name: npu_sharing
    description: Split the chips into vNPUs, or let containers share them
breaking_changes:
  - verify - ``node.resources`` fails if a Node offers other slices than the node has, or fewer of them. After a split by hand, restart the device plugin's Pod on that node.
minor_changes:
  - upgrade, maintain, repair, accept, npu_reset - keep the vNPUs and the device-share switch, also those set by hand. A split card can now be reset and have its MCU flashed.
  - site - ``npu_sharing_hami`` marks a node as HAMi's, and keeps our device plugin off it.
  - verify, find_pods, explain, npu_facts - name each chip's slices, and the slice that a Pod has. The probe proves a slice of each kind.
