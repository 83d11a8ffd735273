"""Random histories. They depend on the seed alone, never on what swaw does."""

from tests.reuse_model import steps
from tests.reuse_model.files import File, changed, within

# The weight of each kind of step that lies between Runs.
_CHANGES = {
    "edit": 16,
    "comment": 5,
    "add-or-remove": 10,
    "chmod": 3,
    "break": 3,
    "revert": 16,
    "variable": 12,
    "setting": 8,
    "output": 16,
    "export": 2,
    "damage": 5,
    "prune": 3,
    "restart": 1,
}
# The weight of each thing that can be special about a Run.
_RUNS = {
    "plain": 70,
    "failure": 9,
    "passing-edit": 6,
    "cancel": 4,
    "kill": 3,
    "no-cache": 4,
    "refresh-cache": 4,
}
# These can be left out of a history by name.
FEATURES = (*_CHANGES, *(kind for kind in _RUNS if kind != "plain"), "resume", "shared-cache")

# Values are few, so that earlier states come back, and of one length, so that edits keep the size.
_VALUES = ["1", "2", "3"]
_BROKEN = "broken"
# Every pattern matches one of the permanent files, so no plan is refused.
_PERMANENT = ["main.c", "main.h"]
_OPTIONAL = ["extra.c", "readme.md", "lib/deep.c", "lib/guide.md"]
_HIDDEN = [".hidden", ".local/private.c"]


class History:
    """A project's first state, and the steps that follow it."""

    def __init__(self, chance, nodes, without):
        self._chance, self._nodes, self._without = chance, list(nodes.values()), without
        self._optional = _OPTIONAL if "hidden" in without else _OPTIONAL + _HIDDEN
        self._directories = sorted({path for node in self._nodes for path in node.sources})
        self._files = self._first_files()
        self._earlier_files = [self._files]
        self._variables = {}
        names = ["program", "tool", *(node.name for node in self._nodes if node.has_env_table)]
        self._settings = dict.fromkeys(names, _VALUES[0])
        self.has_shared_cache = chance.random() < 0.3 and "shared-cache" not in without
        self.first_files = self._files
        self.first_settings = dict(self._settings)

    def steps(self, count):
        """The next steps: each Run is followed by a few changes, or by none."""
        made = [self._run("plain", resume_probability=0)]
        while len(made) < count:
            last_run = made[-1]
            for _ in range(self._chance.choice([0, 1, 1, 1, 2, 2, 3])):
                made.append(self._change())
            was_cut_short = last_run.failing or last_run.stop or last_run.edit
            made.append(self._run(self._kind(_RUNS), 0.6 if was_cut_short else 0.25))
        return made[:count]

    def _first_files(self):
        paths = [node.config for node in self._nodes if node.config_prefix is not None]
        for directory in self._directories:
            names = _PERMANENT + self._chance.sample(self._optional, 2)
            paths += [f"{directory}/{name}" for name in names]
        return {path: self._new_file() for path in paths}

    def _new_file(self):
        return File(f"code {self._chance.choice(_VALUES)}\n# 1\n")

    def _kind(self, weights):
        kinds = [kind for kind in weights if kind not in self._without]
        return self._chance.choices(kinds, [weights[kind] for kind in kinds])[0]

    def _other(self, values, current):
        return self._chance.choice([value for value in values if value != current])

    def _change(self):
        """A step between Runs. A kind that does not fit the project is drawn again."""
        makers = {
            "edit": self._edit,
            "comment": self._comment,
            "add-or-remove": self._add_or_remove,
            "chmod": self._chmod,
            "break": self._break,
            "revert": self._revert,
            "variable": self._variable,
            "setting": self._setting,
            "output": self._output,
            "export": self._export,
            "damage": self._damage,
            "prune": self._prune,
            "restart": steps.RestartHost,
        }
        # A broken source is soon mended, or most Runs would end at it.
        broken = [path for path, file in self._files.items() if file.text.startswith(_BROKEN)]
        if broken and self._chance.random() < 0.5:
            return self._write("mend", {path: self._new_file() for path in broken})
        step = None
        while step is None:
            step = makers[self._kind(_CHANGES)]()
        return step

    def _write(self, purpose, changes, keep_mtime=False):
        self._files = changed(self._files, changes)
        return steps.WriteSources(purpose, changes, keep_mtime)

    def _with_other_line(self, path, index, choices):
        lines = self._files[path].text.splitlines()
        lines[index] = self._other(choices, lines[index])
        return {path: self._files[path]._replace(text="\n".join(lines) + "\n")}

    def _edited(self, path):
        return self._with_other_line(path, 0, [f"code {value}" for value in _VALUES])

    def _added_or_removed(self, directory):
        path = f"{directory}/{self._chance.choice(self._optional)}"
        return {path: None if path in self._files else self._new_file()}

    def _any_path(self):
        return self._chance.choice(sorted(self._files))

    def _edit(self):
        return self._write("edit", self._edited(self._any_path()), self._chance.random() < 0.5)

    def _comment(self):
        comments = [f"# {value}" for value in _VALUES]
        return self._write("comment", self._with_other_line(self._any_path(), 1, comments))

    def _add_or_remove(self):
        directory = self._chance.choice(self._directories)
        return self._write("add or remove", self._added_or_removed(directory))

    def _chmod(self):
        path = self._any_path()
        file = self._files[path]
        return self._write("chmod", {path: File(file.text, not file.executable)}, keep_mtime=True)

    def _break(self):
        return self._write("break", {self._any_path(): File(f"{_BROKEN}\n# 1\n")})

    def _revert(self):
        others = [files for files in self._earlier_files if files != self._files]
        if not others:
            return None
        earlier = self._chance.choice(others[-4:])
        paths = sorted(earlier.keys() | self._files.keys())
        differing = [path for path in paths if earlier.get(path) != self._files.get(path)]
        return self._write("revert", {path: earlier.get(path) for path in differing})

    def _variable(self):
        name = self._chance.choice(["CC", "CC", "APP_ONE", "APP_TWO"])
        self._variables[name] = self._other([None, "", "gcc", "clang"], self._variables.get(name))
        return steps.SetVariable(name, self._variables[name])

    def _setting(self):
        name = self._chance.choice(list(self._settings))
        self._settings[name] = self._other(_VALUES, self._settings[name])
        return steps.ChangeSetting(name, self._settings[name], self._chance.random() < 0.5)

    def _output(self):
        collecting = [node for node in self._nodes if node.collect]
        if not collecting:
            return None
        node = self._chance.choice(collecting)
        actions = ["remove", "edit", "overwrite"]
        if node.style != "file":
            actions += ["remove", "remove-file", "add-user-file"]
        return steps.TouchOutput(node.name, self._chance.choice(actions), self._pick())

    def _export(self):
        exporting = [node.name for node in self._nodes if node.exported]
        return steps.RemoveExport(self._chance.choice(exporting)) if exporting else None

    def _damage(self):
        shared = self.has_shared_cache and self._chance.random() < 0.4
        action = self._chance.choice(["remove-all", "remove", "truncate", "change-byte"])
        picks = [self._pick() for _ in range(self._chance.randint(1, 8))]
        return steps.DamageCache(shared, action, picks)

    def _prune(self):
        if self._chance.random() < 0.5:
            return steps.Prune("--keep", self._chance.choice(["1", "2", "5"]))
        return steps.Prune("--cache-size", self._chance.choice(["0", "4K", "200K"]))

    def _pick(self):
        return self._chance.randrange(1000)

    def _run(self, kind, resume_probability):
        if self._files != self._earlier_files[-1]:
            self._earlier_files.append(self._files)
        run = steps.Run(jobs=self._chance.choice([1, 2, 4]))
        if self._chance.random() < resume_probability and "resume" not in self._without:
            run.resumes = self._chance.choice([0, 0, 0, 1, 3])
        node = self._node_likely_to_run()
        if kind == "failure":
            run.failing = node.name
        elif kind in ("no-cache", "refresh-cache"):
            run.options.append(f"--{kind}")
            run.failing = self._chance.choice([None, None, node.name])
        elif kind in ("cancel", "kill"):
            run.stop = self._stop(kind, node)
        elif kind == "passing-edit" and node.sources:
            run.edit = self._passing_edit(node)
        return run

    def _node_likely_to_run(self):
        """Often one whose sources changed last, since only a node that runs can fail or be held."""
        old = self._earlier_files[-2:][0]
        edited = [
            node
            for node in self._nodes
            if within(old, node.own_sources) != within(self._files, node.own_sources)
        ]
        return self._chance.choice(self._nodes + edited * 4)

    def _stop(self, kind, node):
        action = "kill-host" if kind == "kill" and self._chance.random() < 0.3 else kind
        if self._chance.random() < 0.5:
            return steps.Stop(action, node.name, 0)
        return steps.Stop(action, None, self._chance.randint(1, len(self._nodes) * 2 - 2))

    def _passing_edit(self, node):
        if self._chance.random() < 0.5:
            files = self._edited(f"{node.own_sources}/main.c")
        else:
            files = self._added_or_removed(node.own_sources)
        return steps.PassingEdit(node.name, files, undone_before_end=self._chance.random() < 0.5)
