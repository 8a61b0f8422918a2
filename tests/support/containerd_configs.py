"""containerd's config files for tests: usual tables, and generated ones in any spelling."""

from hypothesis import strategies as st

GENERATIONS = ("1.6", "1.7", "2")
V2 = 'plugins."io.containerd.grpc.v1.cri"'
V3 = 'plugins."io.containerd.cri.v1.runtime"'
RUNC = f'[{V2}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
SYSTEMD_RUNC = f"version = 2\n{RUNC}[{V2}.containerd.runtimes.runc.options]\nSystemdCgroup = true\n"


def write_files(folder, main, **others):
    """Return the main file's path. In a name, `__` stands for a slash; in a text, HERE stands for the folder."""
    for name, text in {"config": main, **others}.items():
        if text is not None:
            path = folder / f"{name.replace('__', '/')}.toml"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.replace("HERE", str(folder)).encode())
    return folder / "config.toml"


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
    """A generation of containerd, and a config file for it."""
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
