---
argument_specs:
  main:
    short_description: Load the KAE modules, create VFs, set QoS, and restore all of it at boot
    description:
      - Loads the kernel modules of the Kunpeng Accelerator Engines, creates their virtual functions and sets their QoS. A unit restores all
        of this at each boot.
      - If an image is named, the role also deploys the KAE device plugin.
    options:
      kae_engines:
        description: Settings for each kind of engine. The module of every engine on the bus is loaded, listed or not.
        type: list
        elements: dict
        options:
          name:
            description: The engine.
            type: str
            choices: [hisi_hpre, hisi_sec2, hisi_zip]
            required: true
          parameters:
            description: The module's parameters, such as uacce_mode and pf_q_num.
            type: dict
          vfs:
            description: The number of VFs on each PF. By default it is left as it is.
            type: int
          vf_qos:
            description: The QoS of each VF, from 1 to 1000.
            type: raw
          pf_qos:
            description: The QoS of each PF.
            type: raw
        default: []
      kae_qos:
        description: Values for single functions, which win over their engine's.
        type: list
        elements: dict
        options:
          device:
            description: The PCI address.
            type: str
            required: true
          qos:
            description: From 1 to 1000.
            type: raw
            required: true
        default: []
      kae_device_plugin_image:
        description: Deploy the KAE device plugin from this image, unless one is running already.
        type: str
      kae_device_plugin_qos:
        description: Let the plugin set each VF's QoS from its Pod's annotation. It then owns the VFs' values.
        type: bool
        default: false
      ascend_packages_dir:
        description: The bastion's folder of vendor packages, bundles, OS packages (os/) and image archives (images/).
        type: path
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
