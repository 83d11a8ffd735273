"""Whose locks a node may share, and who waits for it: outer calls, and the services of its Run."""

from collections.abc import Mapping, Sequence

from swaw_async.home.lock_claims import Claim
from swaw_async.protocol.events import Provenance
from swaw_async.supervisor.scheduling.service_users import ServiceUsers, reached_from
from swaw_async.supervisor.scheduling.workload import Task

# It carries a claim's `within` and `delays` to the calls that a module makes.
HOLDERS_VARIABLE = "SWAW_LOCK_HOLDERS"


class Nesting:
    def __init__(
        self,
        run_id: str,
        tasks: Sequence[Task],
        environment: Mapping[str, str],
        kept: Mapping[str, Provenance] | None,
    ) -> None:
        self._run_id, self._tasks, self._kept = run_id, tasks, kept
        within, _, delays = environment.get(HOLDERS_VARIABLE, "").partition(";")
        self._outer_within, self._outer_delays = tuple(within.split()), tuple(delays.split())
        # For each service with locks: its users, and the tasks that it cannot stop before.
        self._users: dict[str, set[int]] = {}
        self._awaited: dict[str, set[int]] = {}
        if any(task.service and task.settings.locks for task in tasks):
            self._read_services()

    def _read_services(self) -> None:
        services = ServiceUsers(self._tasks)
        before: list[list[int]] = [[] for _ in self._tasks]
        for index, task in enumerate(self._tasks):
            for successor in (*task.hard, *task.soft):
                before[successor].append(index)
        for index, users in services.users.items():
            if self._tasks[index].settings.locks:
                holder = self.holder(index)
                stays = self._kept is not None or index in services.lasting
                self._users[holder] = users
                awaited = range(len(before)) if stays else users
                self._awaited[holder] = reached_from(awaited, before.__getitem__)

    def holder(self, index: int) -> str:
        """The name of a task in claims. A kept service has its locks in the Run that started it."""
        node_id = self._tasks[index].id
        kept = self._kept.get(node_id) if self._kept else None
        started_in = kept.executed_in if kept else None
        return f"{started_in or self._run_id}/{node_id}"

    def claim(self, index: int) -> Claim:
        within = (one for one, users in self._users.items() if index in users)
        delays = (one for one, awaited in self._awaited.items() if index in awaited)
        locks = tuple(sorted(self._tasks[index].settings.locks))
        return Claim(locks, (*self._outer_within, *within), (*self._outer_delays, *delays))

    def variables(self, index: int) -> dict[str, str]:
        """What a task's module must be told, beyond what it inherits from the caller."""
        if not (self._users or self._tasks[index].settings.locks):
            return {}
        claim = self.claim(index)
        own = [self.holder(index)] if claim.locks else []
        within, delays = " ".join([*claim.within, *own]), " ".join([*claim.delays, *own])
        return {HOLDERS_VARIABLE: f"{within};{delays}"}
