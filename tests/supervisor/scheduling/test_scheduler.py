"""The scheduler alone, under pools, retries, skips, clean-ups and cancellation."""

import random

import pytest

from swaw_async.protocol.settings import Settings
from swaw_async.supervisor.scheduling.capacity import Capacity
from swaw_async.supervisor.scheduling.instructions import Delay, Settle, Start, Stop
from swaw_async.supervisor.scheduling.scheduler import Scheduler
from swaw_async.supervisor.scheduling.workload import Task, critical_path, priorities


def random_tasks(chance):
    count = chance.randint(1, 14)
    hard, soft = [[] for _ in range(count)], [[] for _ in range(count)]
    tasks = []
    for index in range(count):
        before = chance.sample(range(index), min(index, chance.choice([0, 1, 1, 2, 3])))
        is_join = chance.random() < 0.15
        is_cleanup = chance.random() < 0.2 and not is_join
        cleans = [one for one in before[:2] if not tasks[one].is_join] if is_cleanup else []
        skipped = "requested" if chance.random() < 0.07 and not is_join else None
        for one in before:
            is_soft = cleans or chance.random() < 0.2
            (soft if is_soft else hard)[one].append(index)
            skipped = skipped or (None if is_soft else tasks[one].skipped)
        pools = {name: chance.randint(1, 2) for name in "xyz" if chance.random() < 0.3}
        settings = Settings(retries=chance.choice([0, 0, 1, 2]), pools={} if is_join else pools)
        name = f"n{chance.randrange(100):02}-{index}"
        tasks.append(Task(name, hard[index], soft[index], is_join, skipped, settings, cleans))
    return tasks


class RuleChecker:
    """Follows the instructions, and objects to any that breaks a rule."""

    def __init__(self, tasks, jobs, fail_fast):
        self.tasks, self.jobs, self.fail_fast = tasks, jobs, fail_fast
        self.running, self.delayed, self.stopped = set(), set(), set()
        self.attempts = [0] * len(tasks)
        self.settled = {}
        self.stopping = self.forced = False

    def upstream(self, index, kinds=("hard", "soft")):
        """The callables that a task waits for, looking through joins."""
        found = set()
        for one, task in enumerate(self.tasks):
            if "hard" in kinds and index in task.hard:
                found |= self.upstream(one, kinds) if task.is_join else {one}
            elif "soft" in kinds and index in task.soft:
                found |= self.upstream(one) if task.is_join else {one}
        return found

    def has_room(self, index):
        for pool in self.tasks[index].settings.pools:
            size = min(task.settings.pools.get(pool, 99) for task in self.tasks)
            if sum(pool in self.tasks[one].settings.pools for one in self.running) >= size:
                return False
        return len(self.running) < self.jobs

    def failed_upstream(self, index):
        found = set()
        for one in self.upstream(index, ["hard"]):
            _, state, reason, blocked_by = self.settled[one]
            if state == "blocked" or (state == "failed" and reason != "cancelled"):
                found.add(blocked_by or self.tasks[one].id)
        return found

    def follow(self, instructions):
        for instruction in instructions:
            index, task = instruction.task, self.tasks[instruction.task]
            assert not task.is_join and index not in self.settled
            if isinstance(instruction, Start):
                assert self.has_room(index) and not task.skipped and not self.forced
                assert index not in self.running | self.delayed
                assert not self.stopping or task.cleans
                assert self.upstream(index) <= self.settled.keys()
                assert all(
                    self.settled[o].state == "succeeded" for o in self.upstream(index, ["hard"])
                )
                self.attempts[index] += 1
                assert instruction.attempt == self.attempts[index] <= task.settings.retries + 1
                self.running.add(index)
            elif isinstance(instruction, Delay):
                assert instruction.seconds == 2 ** (self.attempts[index] - 1)
                self.delayed.add(index)
            elif isinstance(instruction, Stop):
                assert index in self.running and (self.forced or not task.cleans)
                self.stopped.add(index)
            else:
                self.settle(instruction)
        for index, task in enumerate(self.tasks):
            is_idle = index not in self.settled.keys() | self.running | self.delayed
            if is_idle and not task.is_join and self.upstream(index) <= self.settled.keys():
                assert not self.has_room(index), f"{task.id} is ready beside a free slot"

    def settle(self, settle):
        index, task = settle.task, self.tasks[settle.task]
        assert index not in self.running
        assert bool(self.attempts[index]) == (settle.state in ("succeeded", "failed"))
        if task.skipped:
            assert settle[1:] == ("skipped", task.skipped, None)
        else:
            assert settle.blocked_by == min(self.failed_upstream(index), default=None)
            assert (settle.state == "blocked") == bool(settle.blocked_by)
        if task.cleans and not task.skipped:
            if not any(self.attempts[owner] for owner in task.cleans):
                assert settle.reason == "unneeded"
            else:
                assert self.attempts[index] or self.forced
        elif settle.reason in ("fail-fast", "cancelled"):
            assert self.stopping
        if settle.state == "failed" and settle.reason == "exit" and not self.stopping:
            assert self.attempts[index] == task.settings.retries + 1
        self.stopping |= self.fail_fast and settle.state == "failed"
        self.delayed.discard(index)
        self.settled[index] = settle


def test_every_run_ends_with_one_state_for_each_callable():
    reasons = set()
    for seed in range(2500):
        chance = random.Random(seed)
        tasks, jobs, fail_fast = random_tasks(chance), chance.randint(1, 4), chance.random() < 0.3
        scheduler = Scheduler(tasks, [chance.random() for _ in tasks], Capacity(jobs), fail_fast)
        checker = RuleChecker(tasks, jobs, fail_fast)
        checker.follow(scheduler.begin())
        for _ in range(200):
            if scheduler.finished:
                break
            if chance.random() < 0.04:
                checker.forced |= checker.stopping and chance.random() < 0.5
                checker.stopping = True
                checker.follow(scheduler.cancel(force=checker.forced))
                assert all(tasks[one].cleans for one in checker.running - checker.stopped)
                continue
            index = chance.choice(sorted(checker.running | checker.delayed))
            if index in checker.delayed:
                checker.delayed.remove(index)
                checker.follow(scheduler.retry_due(index))
                continue
            reason = chance.choice([None, None, None, None, "exit", "exit", "timeout", "spawn"])
            reason = "cancelled" if index in checker.stopped else reason
            checker.running.remove(index)
            checker.follow(scheduler.ended(index, reason is None, reason))
        assert scheduler.finished, seed
        assert checker.settled.keys() == {i for i, task in enumerate(tasks) if not task.is_join}
        reasons |= {settle.reason for settle in checker.settled.values()}
    assert reasons >= {"unneeded", "fail-fast", "cancelled", "requested", "timeout", "spawn"}


def test_the_longest_remaining_path_goes_first():
    tasks = [Task("short"), Task("head", hard=[2]), Task("tail")]
    for durations, first in (([1, 1, 1], 1), ([5, 1, 1], 0)):
        scheduler = Scheduler(tasks, priorities(tasks, durations, critical_path), Capacity(1))
        assert scheduler.begin() == [Start(first, 1)]


def test_a_result_is_settled_before_its_dependent_starts():
    scheduler = Scheduler([Task("a", hard=[1]), Task("b")], [0, 0], Capacity(1))
    scheduler.begin()
    assert scheduler.ended(0, True, None) == [Settle(0, "succeeded"), Start(1, 1)]


def test_a_graph_that_cannot_finish_is_reported_as_a_bug():
    with pytest.raises(AssertionError, match="unfinished but idle"):
        Scheduler([Task("a", hard=[1]), Task("b", hard=[0])], [0, 0], Capacity(1)).begin()
