---
ascend_nodes:
  hosts:
    npu-[01:08]:
  vars:
    ansible_user: ops                               # has sudo
    ascend_packages_dir: /srv/ascend                # on the bastion: the vendor's driver and runtime packages
    npu_driver_version: "25.2.0"
    npu_verify_probe_image: ubuntu:22.04            # any image with /bin/sh and glibc that the nodes can get
    npu_cluster_device_plugin_image: ascend-k8sdeviceplugin:v7.3.0
