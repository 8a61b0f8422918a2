import kubernetes
import pytest


@pytest.fixture
def variables(host):
    """The host's variables, as the inventory writes them."""
    return host.ansible.get_variables()


@pytest.fixture
def cluster(variables):
    if variables.get("ascend_kubernetes") is False:
        pytest.skip("the host is in no cluster")
    return kubernetes.config.new_client_from_config(variables.get("ascend_kubeconfig"), variables.get("ascend_context"))


@pytest.fixture
def node(host, cluster):
    """The host's Node. It is found by the machine's id, since its name may differ from the inventory's."""
    machine = host.check_output("cat /etc/machine-id")
    nodes = kubernetes.client.CoreV1Api(cluster).list_node().items
    return next(found for found in nodes if found.status.node_info.machine_id == machine)


@pytest.fixture
def runtime_class(cluster, variables):
    return kubernetes.client.NodeV1Api(cluster).read_runtime_class(variables.get("ascend_runtime_class", "ascend"))
