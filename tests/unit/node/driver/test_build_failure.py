"""A failed build of the driver is given its real cause."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._driver import dkms, installer
from ansible_collections.npuops.ascend.plugins.module_utils._system import process, records
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import driver_tree

PROGRESS = "".join(f"  CC [M]  pbl/part{number}.o\n" for number in range(30))
END = "".join(f"make[{depth}]: *** [Makefile:{depth}: pbl] Error 2\n" for depth in range(6))
# By the line that tells the cause, a word of the right advice.
CAUSES = {
    "/bin/sh: fork: retry: Resource temporarily unavailable": "TasksMax",
    "gcc: fatal error: cannot execute 'cc1': vfork: No child processes": "TasksMax",
    "gcc: fatal error: Killed signal terminated program cc1": "memory",
    "virtual memory exhausted: Cannot allocate memory": "memory",
    "pbl/a.c:9:1: fatal error: error writing to /tmp/cc1.s: No space left on device": "disk",
    "/bin/sh: 1: gcc-12: not found": "gcc-12",
    "/bin/sh: flex: command not found": "flex",
    "gcc: error: unrecognized command-line option '-ftrivial-auto-var-init=zero'": "compiler",
    "/bin/sh: ./scripts/basic/fixdep: Permission denied": "noexec",
    "make[1]: *** /lib/modules/5.10.0/build: No such file or directory.  Stop.": "headers",
    "pbl/a.c:412:9: error: implicit declaration of function 'x'": "support",
    'ERROR: modpost: "kallsyms_lookup_name" [pbl.ko] undefined!': "support",
    "Segmentation fault (core dumped)": "make.log",
}


@pytest.fixture(params=["installer", "dkms"])
def fail_with(request, monkeypatch, tmp_path):
    log = tmp_path / "1.0/build/make.log"
    log.parent.mkdir(parents=True)
    monkeypatch.setattr(records, "FOLDER", str(tmp_path / "records"))
    monkeypatch.setattr(driver_tree, "DKMS_STATE", str(tmp_path))
    monkeypatch.setattr(installer, "BUILD_LOGS", (str(log),))

    def fail(text):
        def run(*_arguments, **_options):
            log.write_text(text)
            return process.CommandResult(1, "[Driver] [ERROR]Driver_ko_install failed", "")

        monkeypatch.setattr(process, "run", run)
        with pytest.raises(AscendError) as caught:
            dkms.build("5.10.0") if request.param == "dkms" else installer.install("driver.run", [], "")
        return caught.value

    return fail


@pytest.mark.parametrize("line", CAUSES)
def test_the_telling_line_is_quoted_once_and_the_advice_fits_it(fail_with, line):
    error = fail_with(f"{PROGRESS}{line}\n{line}\n{PROGRESS}{END}")
    assert " ".join(error.detail.split()).count(" ".join(line.split())) == 1
    assert CAUSES[line] in error.fix
    assert ("support" in error.fix) == (CAUSES[line] == "support")


def test_a_warning_is_not_taken_for_the_cause(fail_with):
    warnings = "cat: /etc/x: Permission denied\n/bin/sh: lsb_release: command not found\n"
    error = fail_with(f"{warnings}{PROGRESS}pbl/a.c:4:9: error: unknown type name 'x'\n{END}")
    assert "unknown type name" in error.detail
    assert "support" in error.fix
