"""The modules and skills that come with swaw."""

import os
import sys
from typing import NamedTuple

from swaw_async.protocol.skill import EXEC_MODULE, Skill

PROGRAMS = os.path.join(os.path.dirname(__file__), "programs")


class Builtin(NamedTuple):
    """A built-in module. A change to `program` needs a new `version`, as no release changes."""

    version: str
    executable: str
    program: str


BUILTINS = {
    "swaw/templates/helloworld": Builtin("1.0.0", "helloworld.exe", "helloworld.py"),
    "swaw/core/admin": Builtin("1.0.0", "swaw-harness-admin.exe", "admin.py"),
    EXEC_MODULE: Builtin("1.0.0", "exec", "exec.py" if sys.platform == "win32" else "exec.sh"),
}

# The skill and the help files of each node of a new map.
DEFAULT_SKILLS = {
    "core/admin/user/create": (
        Skill("swaw/core/admin", "1.*", "swaw-harness-admin.exe", ("user", "create")),
        {"help.md": "Create a Harness user.\n", "help.zh.md": "创建一个 Harness 用户。\n"},
    ),
    "core/helloworld": (
        Skill("swaw/templates/helloworld", "1.*", "helloworld.exe", ()),
        {"help.md": "Greet the world, or a name.\n", "help.zh.md": "向世界或指定的名字问好。\n"},
    ),
}
