"""The names that users' playbooks rely on, read from a copy of the collection."""

import ast
import re

import yaml

CHECK_IDS = r'(?:Check\(\s*|Difference\(|_CHECK = )"([a-z]+\.[a-z_]+)"|"(kae\.[a-z]+)":'


def code_of(root):
    return "".join(path.read_text() for path in root.glob("plugins/*_utils/**/*.py"))


def check_ids(root):
    return {"".join(found) for found in re.findall(CHECK_IDS, code_of(root))}


def _options(owner, options):
    for name, option in options.items():
        path = f"{owner} {name}"
        yield f"{path}: {option['type']}" + (f" of {option['elements']}" if "elements" in option else "")
        yield f"{path} defaults to {option.get('default')!r}"
        yield from (f"{path} may be {choice}" for choice in option.get("choices", []))
        yield from (f"{path} has the alias {alias}" for alias in option.get("aliases", []))
        if not option.get("required"):
            yield f"{path} is optional"
        yield from _options(path, option.get("options") or option.get("suboptions") or {})


def _results(owner, results):
    for name, result in results.items():
        yield f"{owner} {name}: {result['type']}"
        yield from _results(f"{owner} {name}", result.get("contains", {}))


def _documentation(path):
    assignments = (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Assign))
    return {
        name: yaml.safe_load(node.value.value)
        for node in assignments
        if (name := ast.unparse(node.targets[0])) in ("DOCUMENTATION", "RETURN")
    }


def _modules(root):
    shared = _documentation(root / "plugins/doc_fragments/cluster.py")["DOCUMENTATION"]["options"]
    for path in root.glob("plugins/modules/*.py"):
        texts = _documentation(path)
        module = texts["DOCUMENTATION"]
        if not module["short_description"].startswith("Internal"):
            is_for_cluster = "npuops.ascend.cluster" in module["extends_documentation_fragment"]
            yield from _options(f"module {path.stem} option", module["options"] | (shared if is_for_cluster else {}))
            yield from _results(f"module {path.stem} result", texts["RETURN"])
    for group, modules in yaml.safe_load((root / "meta/runtime.yml").read_text())["action_groups"].items():
        yield from (f"action group {group} has {module}" for module in modules)


def _playbooks_and_roles(root):
    for path in root.glob("playbooks/*.yml"):
        yield f"playbook {path.stem}"
        imported = re.findall(r"import_tasks: (tasks/\S+)", path.read_text())
        text = "".join(file.read_text() for file in (path, *map(path.parent.joinpath, imported)))
        yield from (f"playbook {path.stem} registers {n}" for n in re.findall(r"register: ([a-z]\w+)", text))
    for name, spec in yaml.safe_load((root / "meta/variables.yml").read_text()).items():
        yield from _options(f"playbook {name} variable", spec["options"])
    for role in root.glob("roles/*"):
        spec = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]
        yield from _options(f"role {role.name} variable", spec["options"])
        defaults = yaml.safe_load((role / "defaults/main.yml").read_text())
        yield from (f"role {role.name} sets {name} to {value!r}" for name, value in defaults.items())


def promises(root):
    """One line for each thing that a playbook can depend on."""
    causes = re.findall(r'Finding\(\s*"([a-z_]+)"', code_of(root))
    return {
        *_playbooks_and_roles(root),
        *_modules(root),
        *(f"check {name}" for name in check_ids(root)),
        *(f"explain cause {name}" for name in causes),
    }


def changelog(root, without):
    """The text of the changelog's fragments, and of its releases other than those in `without`."""
    releases = yaml.safe_load((root / "changelogs/changelog.yaml").read_text())["releases"]
    texts = [str(entry.get("changes")) for version, entry in releases.items() if version not in without]
    return "\n".join(texts + [path.read_text() for path in root.glob("changelogs/fragments/*.yml")])
