"""The slow readings that both the inspection and the checks need.

Each is made once in a process. That is safe, since a round trip that makes several requests changes nothing.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

from .._base.errors import AscendError, Problem
from .._driver import copies as driver_copies
from .._driver import state as driver_state
from .._driver.copies import Copies
from .._driver.state import DriverState
from .._engine.choice import Choice, Engine, EnginePreference, choose
from .._engine.containerd.state import ContainerdState, running_containerd
from .._engine.docker import daemon as docker_daemon
from .._engine.docker import state as docker_state
from .._engine.docker.daemon import Dockerd
from .._engine.docker.state import DockerState
from .._runtime import state as runtime_state
from .._runtime.state import Caller, RuntimeState
from .._system import boot, procfs


@functools.lru_cache(maxsize=None)
def driver() -> tuple[DriverState, Copies]:
    found = driver_state.read()
    return found, driver_copies.read(found)


@functools.lru_cache(maxsize=None)
def next_kernel() -> str:
    return boot.next_kernel()


@dataclass(frozen=True)
class EngineReading:
    """At most one of `containerd` and `docker` is set. With neither, either none is wanted or there is a problem."""

    choice: Choice
    containerd: ContainerdState | None = None
    docker: DockerState | None = None
    problem: Problem | None = None
    caller: Caller | None = None
    dockerd: Dockerd | None = None


def _of_containerd(choice: Choice, handler: str) -> EngineReading:
    found = running_containerd(handler)
    handlers = found.dump.handlers
    binaries = [handlers.binary(name) for name in handlers.runtimes]
    caller = Caller(found.daemon.pid if found.daemon else None, binaries, found.dump.settings["state"])
    return EngineReading(choice, containerd=found.state(), caller=caller)


def _of_docker(choice: Choice, handler: str) -> EngineReading:
    daemon = docker_daemon.find()
    daemon.refuse_snap()
    state = docker_state.read(daemon, daemon.info(), handler)
    pid = procfs.host_process("containerd", "docker-containe") or daemon.pid
    caller = Caller(pid, [*state.served.values(), *state.on_disk.values()], "/run/containerd")
    return EngineReading(choice, docker=state, caller=caller, dockerd=daemon)


@functools.lru_cache(maxsize=None)
def engine(handler: str, preference: EnginePreference) -> EngineReading:
    choice = choose(preference)
    try:
        if choice.engine == Engine.NONE:
            return EngineReading(choice)
        return _of_docker(choice, handler) if choice.engine == Engine.DOCKER else _of_containerd(choice, handler)
    except AscendError as error:
        return EngineReading(choice, problem=Problem(error.detail, error.fix))


@functools.lru_cache(maxsize=None)
def runtime(handler: str, preference: EnginePreference, folder: str, extra_mounts: tuple[str, ...]) -> RuntimeState:
    return runtime_state.read(engine(handler, preference).caller, folder, extra_mounts)
