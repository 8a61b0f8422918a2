---
breaking_changes:
  - site, verify - under Huawei's Volcano, fail if its settings and the device plugin's disagree (``cluster.volcano``), or if ClusterD or NodeD withholds a chip or a node (``node.scheduler``). Grant the bastion the two roles in ``docs/volcano.md``; without them these checks only warn that they cannot tell.
minor_changes:
  - verify - the probe goes through Volcano by itself where the device plugin runs for it, names the rules of its node's chips, and proves that it got the chips that Volcano chose.
  - find_pods, explain, repair - name what ClusterD and NodeD withhold, and say how each is lifted. ``explain`` quotes a PodGroup's own reason.
