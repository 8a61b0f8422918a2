from support.memory_host import MemoryHost


def test_a_variable_that_the_user_lists_as_their_own_gets_no_warning(tmp_path):
    host = MemoryHost(tmp_path, ascend_rack=7, ascend_row=2, ascend_own_variables=["ascend_rack"])
    host.warn_of_misspellings()
    assert [warning.split()[0] for warning in host.warnings] == ["ascend_row"]
