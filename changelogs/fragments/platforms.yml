---
major_changes:
  - The bastion needs the Python library ``kubernetes`` 37.0.3 or later. Run ``pip install --upgrade -r requirements.txt``.
  - A bastion that deploys the webhook should be given ``networkpolicies``, as in the role in docs/cluster.md.
minor_changes:
  - AWX's ``K8S_AUTH_*`` variables are used where no kubeconfig is named.
  - The probe meets ``restricted`` Pod Security and CPU quotas, and ``ascend_image_pull_secrets`` serves all our Pods.
  - Kubernetes before 1.20, containerd before 1.6 and a bastion with Python before 3.10 are refused in one line.
bugfixes:
  - Eviction works on Kubernetes 1.20 and 1.21, and waits for an eviction webhook or a namespace that is being deleted.
  - The device plugins start where the kubelet has another ``--root-dir``.
  - A credential that is renewed in mid-run is picked up, a failing credential plugin is named, and a kubeconfig's ``as`` is honoured.
  - Someone else's admission no longer makes ``verify`` fail.
  - A policy that the API server offers and does not enforce no longer replaces a working webhook.
  - k3s with another ``--data-dir`` is recognised, and one that is too old for its base template is refused before any change.
  - A process that has only mapped a chip, or whose first thread has ended, was not seen to hold it.
  - A chip that a container has under another chip's name was taken for that other chip.
