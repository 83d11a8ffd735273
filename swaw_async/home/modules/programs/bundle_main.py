"""Runs a bundle that is started without swaw, from a temporary copy of its files."""

import json
import os
import subprocess
import sys
import tempfile
import zipfile


def main() -> int:
    executable, arguments = os.path.dirname(__file__), sys.argv[1:]
    with open(executable, "rb") as file:
        file.readline()
        index = json.loads(file.readline()[2:])
    name = next(iter(index["entries"]))
    if index["has_choice"]:
        name = arguments.pop(0) if arguments else None
    if name not in index["entries"]:
        sys.exit("the first argument must be one of: " + ", ".join(index["entries"]))
    entry = index["entries"][name]
    with tempfile.TemporaryDirectory() as root, zipfile.ZipFile(executable) as archive:
        for path, (_, is_executable) in index["files"].items():
            unpacked = archive.extract(f"{index['directory']}/{path}", root)
            os.chmod(unpacked, 0o700 if is_executable else 0o600)
        command = [os.path.join(root, index["directory"], name)]
        if entry["is_python"]:
            python = "python" if entry["environment"] else sys.executable
            command = [python, "-m", entry["module"]] if entry["module"] else [python, *command]
        if entry["environment"]:
            needs = [f"--with={one}" for one in entry["environment"]["dependencies"]]
            command = ["uv", "run", "--no-project", "--quiet", *needs, *command]
        paths = [os.path.join(root, one) for one in entry["import_path"]]
        paths += filter(None, [os.environ.get("PYTHONPATH")])
        variables = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
        return subprocess.call([*command, *arguments], env=variables)


if __name__ == "__main__":
    sys.exit(main())
