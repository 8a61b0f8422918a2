---
argument_specs:
  main:
    short_description: Label verified nodes, and apply the RuntimeClass, device plugin, admission and quotas
    description:
      - Labels each Node that serves the C(ascend) handler, and applies the RuntimeClass, the device plugin, the exporter, admission and
        quotas.
      - It reaches the API server from the bastion, and changes only what differs.
    options:
      npu_cluster_replace_runtime_class:
        description: Delete and create anew a class that has another handler.
        type: bool
        default: false
      npu_cluster_admission:
        description: How NPU Pods get the class. auto takes a policy where the cluster offers one, and otherwise the
          webhook.
        type: str
        choices:
          - auto
          - policy
          - webhook
          - none
        default: auto
      npu_cluster_webhook_image:
        description: Any image with python3, 3.7 or later, to run the webhook.
        type: str
      npu_cluster_guard:
        description: Refuse Pods that set ASCEND_VISIBLE_DEVICES, or that name our RuntimeClass and request no chip. Unset, the guard
          is on wherever the cluster can carry it, unless turning it on would refuse a workload that runs already. True demands it,
          and false turns it off.
        type: bool
      npu_cluster_guard_exempt_namespaces:
        description: Namespaces that the guard leaves alone.
        type: list
        elements: str
        default:
          - kube-system
      npu_cluster_quotas:
        description: Each has a namespace, and requests that map resource keys to counts.
        type: list
        elements: dict
        options:
          namespace:
            description: The namespace.
            type: str
            required: true
          requests:
            description: Resource keys with their counts.
            type: dict
            required: true
        default: []
      npu_cluster_prune_quotas:
        description: Remove the quotas that this list once set and no longer has.
        type: bool
        default: false
      npu_cluster_device_plugin_image:
        description: Deploy Huawei's device plugin from this image, unless one is running already.
        type: str
      npu_cluster_device_plugin_version:
        description: Its version, if the image's tag does not tell.
        type: str
      npu_cluster_device_plugin_volcano:
        description: Run it for the Volcano scheduler.
        type: bool
        default: false
      npu_cluster_exporter_image:
        description: Deploy Huawei's npu-exporter from this image, unless one is there already.
        type: str
      npu_cluster_exporter_allow_open:
        description: Let npu-exporter listen also where its NetworkPolicy is not enforced, so that every Pod can read it.
        type: bool
        default: false
      npu_cluster_exporter_scrapers:
        description: Who may read npu-exporter. Each is a namespace, or an address or range such as 192.0.2.0/24.
        type: list
        elements: str
        default:
          - kube-system
          - monitoring
      ascend_runtime_class:
        description: The name of both the RuntimeClass and containerd's handler.
        type: str
        default: ascend
      ascend_tolerations:
        description: More tolerations for the device plugins that we deploy, as in a Pod's spec.
        type: list
        elements: dict
        default: []
        options:
          key:
            description: The taint's key. With none, and the operator Exists, every taint is tolerated.
            type: str
          operator:
            description: Whether the taint's value must be equal, as by default, or does not matter.
            type: str
            choices: [Equal, Exists]
          value:
            description: The taint's value.
            type: str
          effect:
            description: The taint's effect. By default, any.
            type: str
            choices: [NoSchedule, PreferNoSchedule, NoExecute]
      ascend_accept_required:
        description: >-
          Keep a node that is set up for the first time, or whose card is replaced, closed until accept passes.
          To open a waiting node without accept, set this to false.
        type: bool
      ascend_kubernetes:
        description: False says that the host belongs to no cluster. It is never guessed.
        type: bool
        default: true
      ascend_image_pull_secrets:
        description: Secrets with which our Pods pull their images. They must be in kube-system, and in the probe's namespace.
        type: list
        elements: str
        default: []
      ascend_kubeconfig:
        description: The kubeconfig on the bastion. By default KUBECONFIG, then AWX's K8S_AUTH_ variables, then ~/.kube/config.
        type: path
      ascend_context:
        description: The kubeconfig's context. By default, the current one.
        type: str
      ascend_node_name:
        description: This host's Node object. By default it is found by boot id.
        type: str
