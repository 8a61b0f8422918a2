"""Processes that take turns on one thread. Time passes only when all of them wait."""

import heapq
import itertools

from greenlet import getcurrent, greenlet


class Process:
    def __init__(self, pid, bastion, parent):
        self.pid, self.bastion, self.parent = pid, bastion, parent
        self.has_ended = False
        self.waiting = []
        self.saw_unavailable = set()
        # It waits for the node, which goes on while the bastion sleeps.
        self.is_on_node = False

    @property
    def is_alive(self):
        return not self.has_ended and (self.parent is None or self.parent.is_alive)


class Clock:
    def __init__(self):
        self.now = 0.0
        self.processes = []
        # By bastion, from when until when it is suspended.
        self.naps = {}
        self._main = getcurrent()
        self._queue = []
        self._order = itertools.count()

    @property
    def current(self):
        return getcurrent().process

    def _wake(self, thread, seconds=0):
        heapq.heappush(self._queue, (self.now + seconds, next(self._order), thread))

    def spawn(self, work, bastion="", parent=None):
        """A process is killed with its parent, and then runs no `finally`, as after SIGKILL."""
        process = Process(len(self.processes), bastion, parent)
        self.processes.append(process)

        def run():
            work()
            self.kill(process)

        thread = greenlet(run, self._main)
        thread.process = process
        self._wake(thread)
        return process

    def kill(self, process):
        process.has_ended = True
        while process.waiting:
            self._wake(process.waiting.pop())

    def sleep(self, seconds):
        self._wake(getcurrent(), seconds)
        self._main.switch()

    def join(self, process):
        if not process.has_ended:
            process.waiting.append(getcurrent())
            self._main.switch()

    def suspend(self, bastion, seconds):
        if self.now >= self.naps.get(bastion, (0, 0))[1]:
            self.naps[bastion] = (self.now, self.now + seconds)

    def awake_since(self, then):
        """For how long the current bastion has run since that time."""
        start, end = self.naps.get(self.current.bastion, (0, 0))
        return self.now - then - max(0, min(end, self.now) - max(start, then))

    def run(self, limit):
        while self._queue:
            self.now, _, thread = heapq.heappop(self._queue)
            assert self.now < limit, "The schedule does not end."
            wakes = self.naps.get(thread.process.bastion, (0, 0))[1]
            if self.now < wakes and not thread.process.is_on_node:
                heapq.heappush(self._queue, (wakes, next(self._order), thread))
            elif thread.process.is_alive:
                thread.switch()
