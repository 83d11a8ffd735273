"""The scheduler's property test, for graphs with services, lock waits and withdrawn tasks."""

import collections
import random

import pytest

from swaw_async.supervisor.scheduling.capacity import Capacity
from swaw_async.supervisor.scheduling.instructions import Delay, Start, Stop
from swaw_async.supervisor.scheduling.scheduler import Scheduler
from swaw_async.supervisor.scheduling.workload import Service, Task, expected_durations
from tests.supervisor.scheduling.test_scheduler import RuleChecker, random_tasks


def with_services(tasks, chance):
    for index, task in enumerate(tasks):
        if not (task.is_join or task.cleans) and chance.random() < 0.4:
            cleanups = [one for one in task.soft if tasks[one].cleans]
            after_end = [o for o in cleanups if index in tasks[o].cleans or chance.random() < 0.5]
            tasks[index] = task._replace(service=Service(chance.random() < 0.5, after_end))
    return tasks


class ServiceRuleChecker(RuleChecker):
    def __init__(self, tasks, jobs, fail_fast, keeps):
        super().__init__(tasks, jobs, fail_fast)
        self.keeps, self.cancelled = keeps, False
        self.serving, self.were_ready, self.withdrawn = set(), set(), set()
        self.has_late_cleanups = any(task.service and task.service.after_end for task in tasks)
        self.seen = collections.Counter()

    def dependents(self, index, kinds=("hard",)):
        found = {one for kind in kinds for one in getattr(self.tasks[index], kind)}
        found = {one for one in found if not self.tasks[one].skipped}
        found = found.union(*(self.dependents(one, kinds) for one in found))
        return {one for one in found if not self.tasks[one].is_join}

    def is_past(self, one, index):
        """Whether `index` need not wait for `one` any longer."""
        is_ready = one in self.serving and index not in self.tasks[one].service.after_end
        return is_ready or one in self.settled

    def stays(self, index):
        later = self.dependents(index, ("hard", "soft"))
        for cleanup in self.tasks[index].service.after_end:
            if not self.tasks[cleanup].skipped:
                later -= {cleanup, *self.dependents(cleanup, ("hard", "soft"))}
        is_lasting = self.tasks[index].service.is_selected and not (later or self.stopping)
        return (self.keeps or is_lasting) and not self.cancelled and index not in self.withdrawn

    def follow(self, instructions):
        for instruction in instructions:
            index = instruction.task
            assert not self.tasks[index].is_join and index not in self.settled
            if isinstance(instruction, Start):
                self.start(index, instruction.attempt)
            elif isinstance(instruction, Delay):
                assert index not in self.were_ready
                self.delayed.add(index)
            elif isinstance(instruction, Stop):
                self.stop(index)
            else:
                self.settle(instruction)
        for index, task in enumerate(self.tasks):
            has_begun = index in self.settled.keys() | self.running | self.delayed | self.serving
            may_start = all(self.is_past(one, index) for one in self.upstream(index))
            if may_start and not (has_begun or task.is_join):
                assert not self.has_room(index), f"{task.id} is ready beside a free slot"
        assert self.running & self.withdrawn <= self.stopped
        for index in self.serving - self.stopped:
            is_unused = self.dependents(index, ("hard", "soft")) <= self.settled.keys()
            assert self.stays(index) or not is_unused, "a service outlives its dependents"

    def start(self, index, attempt):
        task = self.tasks[index]
        assert self.has_room(index) and not (task.skipped or self.forced)
        assert index not in self.running | self.delayed | self.serving | self.withdrawn
        assert not self.stopping or task.cleans
        for one, earlier in enumerate(self.tasks):
            if index in (*earlier.hard, *earlier.soft) and not earlier.is_join:
                assert self.is_past(one, index)
        for one in self.upstream(index, ["hard"]):
            assert one in self.were_ready or self.settled[one].state == "succeeded"
        for one in self.were_ready if not self.has_late_cleanups else ():
            if index in self.dependents(one):
                assert one in self.serving - self.stopped, "a dependent starts without its service"
        self.attempts[index] += 1
        assert attempt == self.attempts[index] <= task.settings.retries + 1
        self.running.add(index)

    def stop(self, index):
        if index in self.serving and not self.forced:
            assert not self.stays(index)
            active = self.running | self.delayed | self.serving
            if not self.has_late_cleanups:
                assert self.dependents(index, ("hard", "soft")) <= self.settled.keys()
            assert not self.dependents(index) & (active - self.serving)
            self.seen["stopped in order"] += bool(self.dependents(index) & self.were_ready)
        elif index not in self.serving:
            assert index in self.running and (self.stopping or index in self.withdrawn)
        self.stopped.add(index)

    def settle(self, settle):
        index = settle.task
        assert index not in self.running | self.serving
        assert bool(self.attempts[index]) == (settle.state in ("succeeded", "failed"))
        if self.tasks[index].service and settle.state == "succeeded":
            assert settle.reason == "stopped" and index in self.were_ready & self.stopped
        if settle.state == "blocked":
            (cause,) = (i for i, task in enumerate(self.tasks) if task.id == settle.blocked_by)
            assert self.settled[cause].state == "failed" and index in self.dependents(cause)
            self.seen["blocked by a ready service"] += cause in self.were_ready
        has_failed = settle.state == "failed" and settle.reason != "cancelled"
        self.stopping |= self.fail_fast and has_failed
        self.delayed.discard(index)
        self.settled[index] = settle
        self.seen[settle.reason] += 1


def take_a_step(scheduler, checker, chance):
    """Lets one thing happen, and gives the scheduler's answer."""
    tasks = checker.tasks
    pending = checker.running | checker.delayed | (checker.serving & checker.stopped)
    assert scheduler.is_idle == (not pending)
    if not pending:
        assert checker.keeps or any(tasks[one].service.is_selected for one in checker.serving)
        checker.seen["idle"] += 1
    if not pending or chance.random() < 0.03:
        checker.forced |= checker.stopping and chance.random() < 0.5
        checker.stopping = checker.cancelled = True
        return scheduler.cancel(force=checker.forced)
    if chance.random() < 0.03:
        index = chance.choice([at for at, task in enumerate(tasks) if not task.cleans])
        checker.withdrawn |= {index, *checker.dependents(index)}
        return scheduler.withdraw([index])
    index = chance.choice(sorted(pending | (checker.serving if chance.random() < 0.2 else set())))
    if index in checker.delayed:
        checker.delayed.remove(index)
        return scheduler.retry_due(index)
    if index in checker.serving:
        checker.serving.remove(index)
        if index in checker.stopped:
            return scheduler.ended(index, False, "cancelled")
        checker.withdrawn |= checker.dependents(index)
        return scheduler.ended(index, False, "exit")
    checker.running.remove(index)
    if index in checker.stopped:
        return scheduler.ended(index, False, "cancelled")
    if chance.random() < 0.15:
        return scheduler.ended(index, False, chance.choice(["exit", "timeout", "spawn"]))
    if tasks[index].service:
        checker.serving.add(index)
        checker.were_ready.add(index)
        return scheduler.became_ready(index)
    return scheduler.ended(index, True, None)


def follow_with_locks(scheduler, checker, instructions, chance):
    """Turns some starts away, as a lock in another Run does."""
    checker.follow(instructions)
    for instruction in instructions:
        if isinstance(instruction, Start) and chance.random() < 0.1:
            checker.running.remove(instruction.task)
            checker.attempts[instruction.task] -= 1
            checker.delayed.add(instruction.task)
            checker.seen["locked out"] += 1
            follow_with_locks(scheduler, checker, scheduler.locked_out(instruction.task), chance)


@pytest.mark.slow
def test_services_are_up_for_their_dependents_and_every_run_ends():
    seen = collections.Counter()
    for seed in range(2000):
        chance = random.Random(seed)
        tasks, jobs = with_services(random_tasks(chance), chance), chance.randint(1, 4)
        fail_fast, keeps = chance.random() < 0.2, chance.random() < 0.2
        ranks = [chance.random() for _ in tasks]
        scheduler = Scheduler(tasks, ranks, Capacity(jobs), fail_fast, set() if keeps else None)
        checker = ServiceRuleChecker(tasks, jobs, fail_fast, keeps)
        follow_with_locks(scheduler, checker, scheduler.begin(), chance)
        for _ in range(300):
            if scheduler.finished:
                break
            follow_with_locks(scheduler, checker, take_a_step(scheduler, checker, chance), chance)
        assert scheduler.finished, seed
        assert checker.settled.keys() == {i for i, task in enumerate(tasks) if not task.is_join}
        seen += checker.seen
    kinds = "stopped", "stopped in order", "blocked by a ready service", "idle", "locked out"
    assert all(seen[kind] > 20 for kind in kinds), seen


def test_a_service_that_never_ran_adds_nothing_to_the_expected_time():
    tasks = [Task("db", [1], service=Service()), Task("test"), Task("new")]
    assert expected_durations(tasks, {"test": 8.0}) == [0.0, 8.0, 8.0]
