ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: The first release.
    fragments:
    - first-release.yml
    modules:
    - description: Add a runtime handler to containerd, and change nothing else
      name: containerd_handler
      namespace: ''
    - description: Find the Pods that hold a node's device
      name: device_pods_info
      namespace: ''
    - description: List a node's KAE engines, their VFs and their QoS
      name: kae_info
      namespace: ''
    - description: Set the QoS of KAE functions, and read it back
      name: kae_qos
      namespace: ''
    - description: Internal; the node's half of a step of this collection
      name: node_step
      namespace: ''
    - description: Read a node's Ascend chips and their processes
      name: npu_info
      namespace: ''
    - description: Limit the NPUs that a namespace may request
      name: npu_quota
      namespace: ''
    - description: Check a node's chips, driver, runtime and containerd handler
      name: npu_verify
      namespace: ''
    - description: Internal; one step of this collection's roles and playbooks
      name: role_step
      namespace: ''
    - description: Apply the RuntimeClass for Ascend Pods
      name: runtime_class
      namespace: ''
    release_date: '2026-12-25'
