---
argument_specs:
  main:
    short_description: Prove that nodes work, and write the report
    description:
      - Checks the chips, the driver, the runtime and the cluster's objects, and proves with a Pod or a container that a chip can be used.
      - It writes the report and the metrics, and fails each node that does not pass.
      - It sets C(npu_verify_result) for each host, with the C(status), C(checks), C(chips) and C(versions) of the node, and C(cluster).
    options:
      npu_verify_probe_image:
        description: The probe Pod's image. It needs /bin/sh and, for the real npu-smi, glibc. Without one the probe
          is skipped.
        type: str
      npu_verify_probe_namespace:
        description: Where probe Pods and dry runs go.
        type: str
        default: kube-system
      npu_verify_probe_scheduler:
        description: The probe's scheduler. Where the device plugin runs for Huawei's Volcano, the default gives way to that.
        type: str
        default: default-scheduler
      npu_verify_probe_timeout:
        description: Seconds that a probe Pod may take.
        type: int
        default: 120
      npu_verify_probe_again:
        description: Start a probe Pod wherever a chip is free, even if a remembered pass stands.
        type: bool
        default: false
      npu_verify_plugin_wait:
        description: Seconds to wait for a node that this run changed to report its chips.
        type: int
        default: 120
      npu_verify_chips:
        description: How many chips the node should have. By default, as many as site has ever seen on it.
        type: int
      npu_verify_timeout:
        description: Seconds after which npu-smi counts as hung.
        type: int
        default: 60
      npu_verify_network:
        description: Compare the chips' addresses and links with /etc/hccn.conf. Turn it off where they have no cables.
        type: bool
        default: true
      npu_verify_cann_drivers:
        description: Further pairs of CANN and driver that you know to work, so that they get no warning.
        type: list
        elements: dict
        default: []
        options:
          cann:
            description: A CANN version. "8.1" also stands for 8.1.RC1.
            type: str
            required: true
          oldest_driver:
            description: The oldest driver that it works with.
            type: str
            required: true
          newest_driver:
            description: The newest. By default there is no limit.
            type: str
      ascend_runtime_class:
        description: The name of both the RuntimeClass and containerd's handler.
        type: str
        default: ascend
      ascend_report_dir:
        description: Where the report is written on the bastion.
        type: path
        default: ascend-report
      ascend_forget_nodes:
        description: Hosts that site and verify delete from the report folder's files, because they are gone permanently.
        type: list
        elements: str
        default: []
      ascend_history_runs:
        description: How many runs of each playbook are kept in the report folder's history/. With 0 none is added, and none deleted.
        type: int
        default: 100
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
