"""Instances for files, for rows and during a Run, on every platform."""

from tests.platforms.portable.programs import needs_sh

GATHER = """
[tasks.gather]
inputs = ["greet"]
run = 'while IFS= read -r one; do read -r line < "$one"; echo "$line"; done < "$SWAW_INPUTS"'
"""
GREET = """
sources = ["in/${name}.txt"]
outputs = ["out/${name}.txt"]
run = 'read -r word < "in/$name.txt"; echo "$word $name" > "out/$name.txt"; echo "$name" >> ran'
"""


def gathered(project):
    result = project.swaw("run", "gather")
    assert result.code == 0, result.err
    return result.out.splitlines()


@needs_sh
def test_an_edited_file_runs_its_own_instance_and_the_gather(project):
    project.write("swaw.toml", '[tasks.greet]\neach.files = "in/${name}.txt"' + GREET + GATHER)
    project.write("in/Ada.txt", "Hello\n")
    project.write("in/Mr B.txt", "Hi\n")
    assert gathered(project) == ["Hello Ada", "Hi Mr B"]
    project.write("ran", "")
    project.write("in/Mr B.txt", "Bye\n")
    assert gathered(project) == ["Hello Ada", "Bye Mr B"]
    assert project.lines("ran") == ["Mr B"]


@needs_sh
def test_the_rows_of_a_sheet_that_a_task_writes_are_gathered_in_their_order(project):
    sheet = """[tasks.sheet]\nrun = 'printf "name\\r\\nb\\r\\n007\\r\\n" > names.csv'\n"""
    each = '[tasks.greet]\neach = { from = "sheet", rows = "names.csv" }'
    project.write("swaw.toml", sheet + each + GREET + GATHER)
    project.write("in/b.txt", "Hello\n")
    project.write("in/007.txt", "Hi\n")
    assert gathered(project) == ["Hello b", "Hi 007"]
