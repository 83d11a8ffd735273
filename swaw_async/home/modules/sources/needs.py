"""What a program will lack when it runs as a module. Nothing is run to find that out."""

import os
import re
import sys
from collections.abc import Iterator

from swaw_async.home.modules.sources.bundling import describe_bundle
from swaw_async.home.modules.sources.listing import list_program
from swaw_async.home.modules.sources.program import Program, read_script
from swaw_async.protocol.programs.dependencies import package_name
from swaw_async.protocol.programs.python_source import Import, imports_of

# Common packages whose name says nothing of the name that they are imported by.
_PACKAGE_OF = {
    "PIL": "pillow",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "fitz": "pymupdf",
    "pptx": "python-pptx",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
_looks_beside_itself = re.compile(
    rb"__file__\)+(\.\w+\(\))?\.(parent|with_name)|dirname\b.*(__file__|\$\{?0|BASH_SOURCE)"
).search
_is_tools_own = re.compile(
    r"\.(git\w*|hg\w*|DS_Store|_.*|venv|swaw|idea|vscode|editorconfig|python-version|\w+_cache)"
).fullmatch


def likely_package(import_name: str) -> str:
    return _PACKAGE_OF.get(import_name, import_name)


def imported_files(program: Program, one: Import) -> list[str]:
    """The program's own files that an import may mean. Scripts often extend their `sys.path`."""
    parts = one.name.split(".") if one.name else []
    stems = ["/".join(parts[:count]) for count in range(1, len(parts) + 1)]
    stems += ["/".join([*parts, member]) for member in one.members]
    endings = tuple(f"/{stem}{end}" for stem in stems for end in (".py", "/__init__.py"))
    top = f"/{program.directory_name}/"
    return [relative for relative in program.files if (top + relative).endswith(endings)]


def undeclared_imports(program: Program) -> dict[str, list[str]]:
    """For each entry that has any, the imports that nothing known provides."""
    found = {}
    for relative, entry in describe_bundle(program).entries.items():
        if entry.is_python:
            declared = entry.environment["dependencies"] if entry.environment else []
            packages = list(map(package_name, declared))
            names = set(_foreign_imports(program, relative))
            if missing := sorted(one for one in names if not _is_provided(one, packages)):
                found[relative] = missing
    return found


def _foreign_imports(program: Program, entry: str) -> Iterator[str]:
    """The top names that the entry imports from outside, itself or through its siblings."""
    reached = [entry]
    for relative in reached:
        for one in imports_of(read_script(program.files[relative])):
            name = one.name.partition(".")[0]
            if not one.level and name in sys.stdlib_module_names:
                continue
            own = imported_files(program, one)
            reached += [file for file in own if file not in reached]
            if not (own or one.level):
                yield name


def _is_provided(import_name: str, packages: list[str]) -> bool:
    """Only an installed package could tell for sure, so a like name counts."""
    name = likely_package(import_name).lower().replace("_", "-").strip("-")
    return any(name in package for package in packages)


def siblings_among(script: str, names: list[str]) -> list[str]:
    """Those of these imports that lie beside a lone script."""
    beside = os.path.dirname(script)
    places = {name: os.path.join(beside, name) for name in names}
    return [
        name
        for name, place in places.items()
        if os.path.isfile(place + ".py") or _holds_python(place)
    ]


def _holds_python(directory: str) -> bool:
    return os.path.isdir(directory) and any(one.endswith(".py") for one in os.listdir(directory))


def looks_beside_itself(script: str) -> bool:
    source = read_script(script)
    return bool(_looks_beside_itself(source)) or any(one.level for one in imports_of(source))


def left_out_of(program: Program) -> list[str]:
    """What a directory's program might miss: hidden files, empty directories and outward links."""
    listing = list_program(program.path, is_foreign=program.is_foreign, is_limited=False)
    hidden = [one for one in listing.hidden if not _is_tools_own(one.rpartition("/")[2])]
    return sorted(hidden + listing.outward_links + listing.empty_directories)
