import pytest
from ansible.plugins.inventory import detect_range, expand_hostname_range
from ansible_collections.npuops.ascend.plugins.plugin_utils._text.ranges import as_ranges
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("names", "text"),
    [
        ("npu-03 npu-01 npu-02 npu-17", "npu-[01:03], npu-17"),
        ("npu-1 npu-2 login", "login, npu-1, npu-2"),
        ("r2-n7.lab r2-n8.lab r2-n9.lab r3-n9.lab", "r2-n[7:9].lab, r3-n9.lab"),
        ("a1 b1 c1 d1 d2 d3 e1", "a1, b1, c1 and 4 more"),
    ],
)
def test_names_become_ranges(names, text):
    assert as_ranges(names.split(), 3) == text


@given(
    st.sets(
        st.builds("{}{:0{}}".format, st.sampled_from(["a-", "b"]), st.integers(0, 14), st.integers(1, 3)), min_size=1
    )
)
def test_an_inventory_would_read_the_ranges_as_the_same_hosts(names):
    parts = as_ranges(names, 99).split(", ")
    hosts = [name for part in parts for name in (expand_hostname_range(part) if detect_range(part) else [part])]
    assert sorted(hosts) == sorted(names)
