---
add object.role:
  - name: npu_cann
    description: Install CANN and the vendor's toolbox on the host
