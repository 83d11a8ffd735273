"""Takes a random project through a random history, and checks every step."""

import collections
import contextlib
import json
import random
import stat
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.reuse_model import oracle, steps
from tests.reuse_model.calling import call_run
from tests.reuse_model.files import File, changed, moved, read_tree, remove, within
from tests.reuse_model.histories import History
from tests.reuse_model.oracle import Mismatch
from tests.reuse_model.projects import TARGET, random_project
from tests.reuse_model.workspace import Workspace

# Reading every earlier Run after each new one would take most of the time.
_RECENT_RUNS = 3


@dataclass(frozen=True)
class Options:
    without: frozenset[str] = frozenset()
    # Makes every Run a new one with `--no-cache`, which tests the oracle itself.
    reuse_nothing: bool = False
    fault: str | None = None


@dataclass
class Outcome:
    totals: collections.Counter
    # What was wrong, and then all that is needed to repeat it. None if nothing was.
    failure: str | None


def run_history(seed, length, options):
    chance = random.Random(seed)
    nodes = random_project(chance, options.without)
    history = History(chance, nodes, options.without)
    taken, failure = [], None
    with tempfile.TemporaryDirectory(prefix="reuse-model-") as root:
        workspace = Workspace(Path(root), nodes, options.fault)
        workspace.create(history.first_files, history.first_settings)
        runner = _Runner(workspace, options, history.has_shared_cache)
        with contextlib.closing(workspace):
            try:
                for step in history.steps(length):
                    taken.append(step)
                    runner.take(step)
                runner.check_earlier_runs(workspace.run_ids())
            except Mismatch as mismatch:
                runner.totals["mismatches"] += 1
                failure = _report(mismatch, seed, options, workspace, history, taken)
    return Outcome(runner.totals, failure)


def reuses_enough(totals):
    """Whether histories reused so much that their passing says something about reuse."""
    return totals["hits"] >= totals["Runs checked"] / 2 and totals["resumed nodes"] > 0


def _report(mismatch, seed, options, workspace, history, taken):
    command = f"python -m tests.reuse_model --seed {seed}"
    command += f" --steps {len(taken)} --length {len(taken)}"
    if options.without:
        command += f" --without {' '.join(sorted(options.without))}"
    if options.reuse_nothing:
        command += " --reuse-nothing"
    if options.fault:
        command += f" --fault {options.fault}"
    lines = [f"Seed {seed}, step {len(taken)}: {mismatch}", f"To repeat it: {command}"]
    lines += ["Nodes:", *(f"  {node}" for node in workspace.nodes.values())]
    lines.append(f"First files: {history.first_files}")
    lines += ["Steps:", *(f"  {number}. {step}" for number, step in enumerate(taken, 1))]
    lines += ["The last call:", *(f"  {_brief(line)}" for line in workspace.printed)]
    return "\n".join(lines)


def _brief(line):
    """A printed line. Of an event, only the fields that explain what was reused are kept."""
    try:
        event = json.loads(line)
    except ValueError:
        return line.rstrip()
    keys = ("event", "node", "id", "state", "reason", "message", "cacheMiss")
    return " ".join(str(event[key]) for key in keys if event.get(key))


def _picked(items, pick):
    return sorted(items)[pick % len(items)]


def _damage_file(path, action):
    if action == "remove":
        path.unlink()
        return
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    if action == "truncate":
        del content[middle:]
    elif content:
        content[middle] ^= 1
    mode = path.stat().st_mode
    path.chmod(mode | stat.S_IWUSR)
    path.write_bytes(content)
    path.chmod(mode)


class _Runner:
    def __init__(self, workspace, options, has_shared_cache):
        self.totals = collections.Counter()
        self._workspace, self._nodes, self._options = workspace, workspace.nodes, options
        self._has_shared_cache = has_shared_cache
        # For each checked Run, the files of its sound outputs, by each output's location.
        self._sound_outputs = {}
        # Whether the last step was a Run that should have left every cached node in the cache.
        self._all_is_cached = False

    def take(self, step):
        self.totals["steps"] += 1
        workspace = self._workspace
        is_repeat, self._all_is_cached = self._all_is_cached, False
        match step:
            case steps.Run():
                self._run(step, is_repeat)
            case steps.WriteSources():
                workspace.write_files(step.files, keep_mtime=step.keep_mtime)
            case steps.SetVariable(name, None):
                del workspace.variables[name]
            case steps.SetVariable(name, value):
                workspace.variables[name] = value
            case steps.ChangeSetting():
                workspace.change_setting(step.name, step.value, keep_mtime=step.keep_mtime)
            case steps.TouchOutput():
                self._touch_output(step)
            case steps.RemoveExport():
                remove(workspace.exports / step.node)
            case steps.DamageCache():
                self._damage_cache(step)
            case steps.Prune():
                self._prune(step)
            case steps.RestartHost():
                workspace.call("host", "stop")

    def check_earlier_runs(self, run_ids):
        for run_id in run_ids:
            for location, files in self._sound_outputs.get(run_id, {}).items():
                what = f"an output of an earlier Run was damaged: {location}"
                oracle.require_equal(what, files, read_tree(location, location.name))

    def _touch_output(self, step):
        workspace, output = self._workspace, self._nodes[step.node].collect
        files = within(workspace.project_files(), output)
        note = f"{oracle.BY_HAND} {self.totals['steps']}\n"
        if step.action == "remove":
            workspace.write_files({output: None})
        elif step.action == "add-user-file":
            workspace.write_files({f"{output}/{oracle.USER_FILE}": File(note)})
        elif files:
            path = _picked(files, step.pick)
            old = files[path]
            if step.action == "remove-file":
                workspace.write_files({path: None})
            elif step.action == "edit":
                workspace.write_files({path: old._replace(text=old.text + note)})
            else:
                # This keeps the mtime, and the size of any file that is as long as the note.
                text = note + old.text[len(note) :]
                workspace.write_files({path: old._replace(text=text)}, keep_mtime=True)

    def _damage_cache(self, step):
        self.check_earlier_runs(self._workspace.run_ids())
        root = self._workspace.shared_cache if step.shared else self._workspace.cache
        if step.action == "remove-all":
            remove(root)
            return
        if paths := [path for path in root.rglob("*") if path.is_file()]:
            for path in {_picked(paths, pick) for pick in step.picks}:
                _damage_file(path, step.action)
        # A Run may share a file with the cache by a hard link, and then this step damaged both.
        for outputs in self._sound_outputs.values():
            for location, files in list(outputs.items()):
                if read_tree(location, location.name) != files:
                    del outputs[location]

    def _prune(self, step):
        workspace = self._workspace
        run_ids = workspace.run_ids()
        self.check_earlier_runs(run_ids)
        workspace.call("runs", "prune", step.option, step.value)
        kept = run_ids[-int(step.value) :] if step.option == "--keep" else run_ids
        if workspace.run_ids() != kept:
            raise Mismatch(f"the prune left the Runs {workspace.run_ids()}, not {kept}")
        self.check_earlier_runs(kept)
        self._sound_outputs = {run_id: self._sound_outputs.get(run_id, {}) for run_id in kept}

    def _words(self, step):
        if self._options.reuse_nothing:
            return [f"{TARGET}/.tree", "-j", str(step.jobs), "--no-cache"]
        words = [f"{TARGET}/.tree"]
        if step.resumes is not None:
            words = ["runs", "resume", _picked(self._workspace.run_ids(), -1 - step.resumes)]
        if self._has_shared_cache:
            words += ["--shared-cache", str(self._workspace.shared_cache)]
        return [*words, "-j", str(step.jobs), *step.options]

    def _run(self, step, is_repeat):
        workspace, words = self._workspace, self._words(step)
        is_new = "resume" not in words
        before = oracle.Conditions(
            files=workspace.project_files(),
            exports=workspace.exported_files(),
            variables=workspace.variables,
            settings=workspace.settings,
            failing=step.failing,
            reuses_nothing=is_new and ("--no-cache" in words or "--refresh-cache" in words),
        )
        ending = call_run(workspace, step, words, before.files)
        executed = workspace.take_executed()
        self.check_earlier_runs(workspace.run_ids()[-1 - _RECENT_RUNS :])
        if ending.was_stopped:
            self.totals["cancels" if step.stop.action == "cancel" else "kills"] += 1
            oracle.check_stopped_run(self._nodes, before.files, workspace.project_files(), executed)
            return

        observed = self._observe(ending, executed)
        if ending.was_edited:
            # Only the held node reads these files, and it read them as they were edited.
            before.files = changed(before.files, step.edit.files)
            observed.files = changed(observed.files, step.edit.files)
            self.totals["edits during a Run"] += 1
        oracle.check_run(self._nodes, before, observed)
        if is_repeat and is_new and not before.reuses_nothing:
            oracle.check_repeated_run(self._nodes, executed)
            self.totals["repeated Runs"] += 1
        stored_all = is_new and "--no-cache" not in words and not ending.was_edited
        self._all_is_cached = stored_all and ending.exit_code == 0

        reasons = [reason for _, reason in observed.states.values()]
        self.totals["Runs checked"] += 1
        self.totals["hits"] += reasons.count("cached")
        self.totals["resumed nodes"] += reasons.count("resumed")
        self.totals["failed nodes"] += reasons.count("exit")

    def _observe(self, ending, executed):
        """Reads what a Run left, and remembers its outputs for later checks."""
        workspace = self._workspace
        record = workspace.record(ending.run_id)
        if record["result"]["state"] != "completed":
            raise Mismatch(f"the Run did not complete: {record['result']}")
        states, outputs = {}, {}
        sound = self._sound_outputs[ending.run_id] = {}
        for node in self._nodes.values():
            result = record["nodes"][node.id]
            states[node.name] = (result["state"], result["reason"])
            if result["state"] == "succeeded":
                directory = workspace.runs / ending.run_id / node.id
                location = directory / result["outputs"]["out"]["path"]
                files = read_tree(location, location.name)
                outputs[node.name] = moved(files, location.name, node.output)
                if not any(file.text.endswith(oracle.SCRIBBLE) for file in files.values()):
                    sound[location] = files
        files, exports = workspace.project_files(), workspace.exported_files()
        return oracle.Observed(ending.exit_code, states, executed, outputs, files, exports)
