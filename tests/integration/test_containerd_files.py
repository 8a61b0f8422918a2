"""The handler's promise on config files, with real containerd 1.6, 1.7 and 2.x. Numbers in names are public reports'."""

import os
import shutil
import tomllib

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._system import records
from hypothesis import given, settings
from hypothesis import strategies as st
from lab import host
from support.containerd import BINARY, Containerd, assert_promise, handlers_in
from support.samples import samples

GENERATIONS = ("1.6", "1.7", "2")
V2 = 'plugins."io.containerd.grpc.v1.cri"'
V3 = 'plugins."io.containerd.cri.v1.runtime"'
RUNC = f'[{V2}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
SYSTEMD_RUNC = f"version = 2\n{RUNC}[{V2}.containerd.runtimes.runc.options]\nSystemdCgroup = true\n"
every_generation = pytest.mark.parametrize("generation", GENERATIONS)


@pytest.fixture(scope="module", autouse=True)
def _records_out_of_the_way(tmp_path_factory):
    host.prepare()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "FOLDER", str(tmp_path_factory.mktemp("records")))
        yield


def with_files(generation, folder, main, **others):
    for name, text in {"config": main, **others}.items():
        if text is not None:
            path = folder / f"{name.replace('__', '/')}.toml"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.replace("HERE", str(folder)).encode())
    return Containerd(generation, folder / "config.toml")


def assert_refused(containerd, cause, **wanted):
    files = containerd.files()
    with pytest.raises(AscendError, match=cause):
        containerd.converge(**wanted)
    assert containerd.files() == files


@every_generation
@pytest.mark.parametrize("sample", samples("containerd-configs/*.toml"))
def test_published_files(sample, generation, tmp_path):
    text = (
        sample.read_text()
        .replace("/var/lib/rancher/k3s/agent/etc/containerd", "HERE")
        .replace('"11-imports.d', '"HERE/11-imports.d')
    )
    shutil.copytree(sample.parent / "11-imports.d", tmp_path / "11-imports.d")
    containerd = with_files(generation, tmp_path, text)
    written = tomllib.loads(text)
    if containerd.dump() is None:
        assert_refused(containerd, "does not accept")
    elif "cri" in written.get("disabled_plugins", []):
        assert_refused(containerd, "CRI plugin is disabled")
    elif written.get("version", 1) > 2 and generation != "2":
        assert_refused(containerd, "ignores")
    elif "ascend" in handlers_in(containerd.dump())["runtimes"]:
        assert not containerd.converge()
        assert not containerd.converge(present=False)
    else:
        served = containerd.served()
        assert_promise(containerd)
        containerd.converge()
        if served is not None:
            after = containerd.served()
            assert after.pop("ascend")["options"]["BinaryName"] == BINARY
            assert after == served
        assert "REPLACED" not in containerd.said


def _spelt(draw, path, value):
    """A table as TOML lines, in one of the spellings that the language allows."""

    def key(names):
        return draw(st.sampled_from([".", " . "])).join(
            draw(st.sampled_from(['"{}"', "'{}'"] + ["{}"] * ("." not in name))).format(name) for name in names
        )

    def inline(item):
        if isinstance(item, dict):
            return "{ " + ", ".join(f"{key([name])} = {inline(below)}" for name, below in item.items()) + " }"
        return str(item).lower() if isinstance(item, bool) else draw(st.sampled_from(['"{}"', "'{}'"])).format(item)

    def dotted(prefix, item):
        if isinstance(item, dict):
            return [line for name, below in item.items() for line in dotted([*prefix, name], below)]
        return [f"{key(prefix)} = {inline(item)}"]

    lines, tables = [], []
    for name, item in draw(st.permutations(list(value.items()))):
        style = draw(st.sampled_from(["header", "header", "dotted", "inline"])) if isinstance(item, dict) else "inline"
        if style == "header":
            tables += _spelt(draw, [*path, name], item)
        else:
            lines += dotted([name], item) if style == "dotted" else [f"{key([name])} = {inline(item)}"]
            lines[-1] += draw(st.sampled_from(["", "  # [not] a = 'table'"]))
    return [f"[{key(path)}]"] * bool(path and lines) + lines + draw(st.sampled_from([[], [""], ["# 注释"]])) + tables


@st.composite
def configs(draw):
    generation = draw(st.sampled_from(GENERATIONS))
    version = draw(st.sampled_from([2, 3] if generation == "2" else [1, 2]))
    cri = {"enable_selinux": False, "cni": {"conf_dir": "/etc/cni/odd.d"}}
    default = draw(st.sampled_from(["", "runc", "crun"]))
    if default:
        handler = {"runtime_type": "io.containerd.runc.v2", "options": {"SystemdCgroup": draw(st.booleans())}}
        handler |= draw(st.sampled_from([{}, {"base_runtime_spec": "/etc/containerd/cri-base.json"}]))
        others = draw(st.sampled_from([{}, {"kata": {"runtime_type": "io.containerd.kata.v2"}}]))
        cri["containerd"] = {"default_runtime_name": default, "runtimes": {default: handler, **others}}
    table = {1: "cri", 2: "io.containerd.grpc.v1.cri", 3: "io.containerd.cri.v1.runtime"}[version]
    lines = [f"version = {version}"] * (version > 1) + _spelt(draw, [], {"root": "/data", "plugins": {table: cri}})
    newline = draw(st.sampled_from(["\n", "\r\n"]))
    return generation, newline.join(lines) + draw(st.sampled_from([newline, ""]))


@settings(max_examples=60)
@given(config=configs())
@pytest.mark.extended
def test_generated_files(config, tmp_path_factory):
    containerd = with_files(config[0], tmp_path_factory.mktemp("generated"), config[1])
    if containerd.dump() is None:
        assert_refused(containerd, "does not accept")
    else:
        assert_promise(containerd)


@every_generation
def test_a_missing_file_comes_and_goes(generation, tmp_path):
    assert_promise(with_files(generation, tmp_path, None))


@pytest.mark.parametrize("generation", ["1.6", "1.7"])
def test_the_implicit_runc_survives_and_is_served(generation, tmp_path):
    containerd = with_files(generation, tmp_path, "version = 2\n")
    containerd.converge()
    assert set(containerd.served()) == {"runc", "ascend"}


@pytest.mark.parametrize("generation", ["1.6", "1.7"])
def test_reports_2_and_3_on_1x_the_last_file_with_a_cri_table_is_edited(generation, tmp_path):
    main = SYSTEMD_RUNC.replace("\n", '\nimports = ["HERE/conf.d/*.toml"]\n', 1)
    containerd = with_files(
        generation, tmp_path, main, **{"conf.d__mirrors": f'[{V2}]\nsandbox_image = "local/pause:1"\n'}
    )
    files = containerd.files()
    assert_promise(containerd)
    containerd.converge()
    assert [path.name for path, content in containerd.files().items() if content != files[path]] == ["mirrors.toml"]


def test_report_4_no_drop_in_is_written_to_a_folder_that_nothing_imports(tmp_path):
    containerd = with_files("2", tmp_path, "version = 3\n", **{"conf.d__other": "version = 3\n"})
    containerd.converge()
    assert "ascend" in containerd.served()
    assert [path.name for path, content in containerd.files().items() if b"ascend" in content] == ["config.toml"]


@every_generation
def test_report_5_comments_order_owner_mode_and_a_symlink_survive(generation, tmp_path):
    text = f'# ours\nversion = 2\n[{V2}.cni] # child first\nbin_dir = "/home/kubernetes/bin"\n[{V2}]\nenable_selinux = false\n'
    containerd = with_files(generation, tmp_path, None, real=text)
    real = tmp_path / "real.toml"
    containerd.config.symlink_to(real)
    os.chown(real, 1234, 4321)
    real.chmod(0o640)
    containerd.converge()
    assert containerd.config.is_symlink()
    assert real.read_text().startswith(text)
    assert (real.stat().st_uid, real.stat().st_gid, real.stat().st_mode & 0o777) == (1234, 4321, 0o640)


@pytest.mark.parametrize(
    ("generation", "version", "template"), [("1.7", 2, "config.toml.tmpl"), ("2", 3, "config-v3.toml.tmpl")]
)
def test_reports_7_and_12_rancher_gets_a_template_that_extends_its_base(generation, version, template, tmp_path):
    generated = "# File generated by rke2. DO NOT EDIT.\n" + (
        SYSTEMD_RUNC if version == 2 else SYSTEMD_RUNC.replace(V2, V3).replace("= 2", "= 3")
    )
    containerd = with_files(generation, tmp_path, generated)
    assert containerd.converge()
    assert containerd.config.read_text() == generated
    written = (tmp_path / template).read_text()
    assert written.startswith('{{ template "base" . }}\n')
    assert not containerd.converge()
    containerd.config.write_text(written.replace('{{ template "base" . }}\n', generated))
    options = containerd.served()["ascend"]["options"]
    assert (options["BinaryName"], options["SystemdCgroup"]) == (BINARY, True)
    assert containerd.converge(present=False)
    assert not (tmp_path / template).exists()


@pytest.mark.parametrize(
    "spelling",
    [
        f"[{V2}.containerd.runtimes.'ascend']\nruntime_type = 'io.containerd.runc.v2'\n",
        f'[{V2}.containerd.runtimes]\nascend = {{ runtime_type = "io.containerd.runtime.v1.linux" }}\n',
    ],
)
def test_report_8_a_handler_in_any_spelling_is_corrected_and_not_repeated(spelling, tmp_path):
    containerd = with_files("1.7", tmp_path, SYSTEMD_RUNC.replace("\n", "\n" + spelling, 1))
    files = containerd.files()
    assert containerd.converge()
    assert containerd.served()["ascend"]["options"] == {"BinaryName": BINARY, "SystemdCgroup": True}
    containerd.converge(present=False)
    assert containerd.files() == files


@every_generation
@pytest.mark.parametrize(
    "text", ['disabled_plugins = ["cri"]\n', 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n']
)
def test_report_9_disabled_cri_is_refused(generation, text, tmp_path):
    assert_refused(with_files(generation, tmp_path, text), "CRI plugin is disabled")


def test_the_old_installers_takeover_is_reported_and_left(tmp_path):
    containerd = with_files("1.6", tmp_path, SYSTEMD_RUNC + f'BinaryName = "{BINARY}"\n')
    assert_promise(containerd)
    assert "pointed the runc handler at ascend-docker-runtime" in containerd.said


@every_generation
def test_removal_keeps_what_others_added_since(generation, tmp_path):
    containerd = with_files(generation, tmp_path, "version = 2\n")
    containerd.converge(default=True)
    assert handlers_in(containerd.dump())["default_runtime_name"] == "ascend"
    assert "any image" in containerd.said
    theirs = f'# theirs\n[{V2}.containerd.runtimes.kata]\nruntime_type = "io.containerd.kata.v2"\n'
    containerd.config.write_text(containerd.config.read_text() + theirs)
    containerd.converge(present=False)
    assert containerd.config.read_text().endswith(theirs)
    assert set(containerd.served()) == {"runc", "kata"}
    assert handlers_in(containerd.dump())["default_runtime_name"] == "runc"


def test_a_file_that_changes_meanwhile_is_not_overwritten(tmp_path):
    containerd = with_files("1.7", tmp_path, SYSTEMD_RUNC)
    containerd.before_commit = lambda: containerd.config.write_text(SYSTEMD_RUNC + "# theirs\n")
    with pytest.raises(AscendError, match="changed on the node"):
        containerd.converge()
    assert containerd.config.read_text() == SYSTEMD_RUNC + "# theirs\n"


def test_an_error_does_not_quote_a_password(tmp_path):
    containerd = with_files("1.7", tmp_path, f'version = 2\n[{V2}.registry.configs.a.auth]\npassword = hunter2"\n')
    with pytest.raises(AscendError) as refusal:
        containerd.converge()
    assert "hunter2" not in str(refusal.value)


def test_a_huge_file_is_refused(tmp_path):
    assert_refused(with_files("1.7", tmp_path, "# padding\n" * 200000), "larger than 1 MiB")
