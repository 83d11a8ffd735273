"""The steps of the release that hand files to each other.

There is no #! line, so the Python that swaw is installed in runs this file.
"""

import os
import subprocess
import sys


def python(*arguments: str, **options) -> subprocess.CompletedProcess:
    return subprocess.run([sys.executable, *arguments], check=True, **options)


def build() -> None:
    project = os.environ["SWAW_PROJECT_DIR"]
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", project)


def install() -> None:
    wheels = os.path.dirname(os.environ["SWAW_INPUT_WHEEL"])
    source = ("--no-index", "--find-links", wheels, "--no-compile")
    python("-m", "pip", "--isolated", "install", *source, "--target", "site", "tally")


def smoke() -> None:
    # -B keeps bytecode out of the input, and -S hides every package but the installed one.
    environment = os.environ | {"PYTHONPATH": os.environ["SWAW_INPUT_SITE"]}
    text = "to be or not to be"
    result = python(
        "-BS", "-m", "tally", input=text, env=environment, text=True, stdout=subprocess.PIPE
    )
    print(result.stdout, end="")
    if result.stdout.splitlines()[:2] != ["2 to", "2 be"]:
        sys.exit("the installed package counts wrongly")


{"build": build, "install": install, "smoke": smoke}[sys.argv[1]]()
