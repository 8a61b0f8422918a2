"""Reading the user's file of tasks."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.maintain import job
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout import task_file
from support.memory_host import MemoryHost

INSTALL = "- ansible.builtin.apt: {name: 'linux-image-{{ kernel }}'}\n"


def warnings(tmp_path, text, **variables):
    (tmp_path / "kernel.yml").write_text(text)
    host = MemoryHost(tmp_path, ascend_maintain_tasks=str(tmp_path / "kernel.yml"), **variables)
    job.read_job(host)
    task_file.warn_of_unset_variables(host, job.TASKS)
    return host.warnings


@pytest.mark.parametrize("comment", ["", "# Install the kernel: give -e kernel=...\n", "- name: Install the kernel\n"])
def test_a_variable_that_nothing_sets_is_warned_of(tmp_path, comment):
    (said,) = warnings(tmp_path, comment + INSTALL)
    assert said.startswith("kernel.yml ")
    assert "variable kernel" in said
    assert "-e kernel=" in said


def test_a_variable_that_is_given_is_not(tmp_path):
    assert warnings(tmp_path, INSTALL, kernel="6.1") == []


@pytest.mark.parametrize(
    "text",
    [
        "- ansible.builtin.set_fact: {kernel: '6.1'}\n" + INSTALL,
        "- ansible.builtin.set_fact: kernel=6.1\n" + INSTALL,
        "- ansible.builtin.ping:\n  register: kernel\n" + INSTALL,
        INSTALL + "  vars:\n    kernel: '6.1'\n",
        INSTALL + "  loop: [a]\n  loop_control: {loop_var: kernel}\n",
        INSTALL + "  when: kernel is defined\n",
        "- ansible.builtin.debug: {msg: '{{ item }} {{ ansible_kernel }} {{ kernel | default(1) }}'}\n",
        "- ansible.builtin.ping:\n#" + INSTALL,
    ],
)
def test_nor_is_one_that_the_tasks_set_or_do_without(tmp_path, text):
    assert warnings(tmp_path, text) == []


def job_of(tmp_path, text, **variables):
    (tmp_path / "kernel.yml").write_text(text)
    return job.read_job(MemoryHost(tmp_path, ascend_maintain_tasks=str(tmp_path / "kernel.yml"), **variables))


@pytest.mark.parametrize(
    ("name", "is_part_of_the_job"),
    [
        ("firmware_dir", True),
        ("inventory_tool", True),
        ("playbook_dir", False),
        ("inventory_dir", False),
        ("ansible_play_batch", False),
    ],
)
def test_each_of_the_users_variables_tells_one_job_from_another(tmp_path, name, is_part_of_the_job):
    text = INSTALL.replace("kernel", name)
    first, second = (job_of(tmp_path, text, **{name: value}) for value in ("/v1", "/v2"))
    assert (first.digest != second.digest) == is_part_of_the_job


def test_a_missing_folder_variable_is_warned_of_like_any_other(tmp_path):
    assert len(warnings(tmp_path, INSTALL.replace("kernel", "firmware_dir"))) == 1


NOTIFY = "- ansible.builtin.ping:\n  notify: Restart it\n"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (NOTIFY, "Restart it"),
        ("- block: []\n  always:\n    - {ping: , notify: [Restart it]}\n", "Restart it"),
        ("- ansible.builtin.import_tasks: inner.yml\n", "Restart it"),
        ("- include_tasks: {file: inner.yml}\n", "Restart it"),
        ("- ansible.builtin.meta: end_host\n  when: is_done\n", "end_host"),
        ("- meta: end_play\n", "end_play"),
    ],
)
def test_a_file_that_would_strand_a_cordoned_node_is_refused(tmp_path, text, named):
    (tmp_path / "inner.yml").write_text(NOTIFY)
    with pytest.raises(AscendError, match=named):
        job_of(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "- ansible.builtin.include_role: {name: firmware}\n" + NOTIFY,
        "- ansible.builtin.include_tasks: '{{ which }}.yml'\n" + NOTIFY,
        "- ansible.builtin.meta: reset_connection\n",
        "- ansible.builtin.uri: {body: {notify: me, meta: end_play}}\n  vars: {token: !vault abc}\n",
        "- ansible.builtin.include_tasks: kernel.yml\n  when: again\n",
        "- ansible.builtin.ping: [Ansible reports this itself\n",
    ],
)
def test_a_file_that_may_work_is_not(tmp_path, text):
    assert job_of(tmp_path, text).tasks


def test_an_included_file_and_its_variables_are_part_of_the_job(tmp_path):
    def digest(inner, kernel):
        (tmp_path / "inner.yml").write_text(inner)
        return job_of(tmp_path, "- ansible.builtin.include_tasks: inner.yml\n", kernel=kernel).digest

    digests = [digest(INSTALL, "6.1"), digest(INSTALL, "6.2"), digest(INSTALL * 2, "6.1"), digest(INSTALL, "6.1")]
    assert (len(set(digests)), digests[0]) == (3, digests[-1])
