"""Takes the README's picture: a real Run of scenarios/samples, after a file of reads was cut short.

It needs `chromium` on PATH, and what `scripts/setup browser` installs.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

REPOSITORY = Path(__file__).parents[1]
SWAW = [sys.executable, "-m", "swaw_async"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("SWAW_")}
ENVIRONMENT["SWAW_NO_HOST"] = "1"


def run_report(project: Path, exit_code: int) -> None:
    ended = subprocess.run([*SWAW, "report", "--output", "none"], cwd=project, env=ENVIRONMENT)
    if ended.returncode != exit_code:
        sys.exit(f"`swaw report` exited with {ended.returncode}, and not with {exit_code}")


def photograph(url: str) -> None:
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1320, "height": 520}, device_scale_factor=1.5)
        page.goto(f"{url}#/run/last?node=core/filter/@S2")
        expect(page.get_by_label("Log text")).to_contain_text("cut short")
        expect(page.get_by_role("button", name="Resume")).to_be_enabled()
        page.screenshot(path=REPOSITORY / "docs/images/ui.png")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        project = Path(directory, "samples")
        left_out = shutil.ignore_patterns(".swaw", "out")
        shutil.copytree(REPOSITORY / "scenarios/samples", project, ignore=left_out)
        run_report(project, 0)
        cut, grown = project / "reads/S2_R2.fq", project / "reads/S3_R1.fq"
        cut.write_text("".join(cut.read_text().splitlines(keepends=True)[:-2]))
        grown.write_text(grown.read_text() * 2)
        run_report(project, 1)
        command = [*SWAW, "ui", "--no-browser"]
        with subprocess.Popen(command, cwd=project, env=ENVIRONMENT, stdout=subprocess.PIPE) as ui:
            assert ui.stdout is not None
            try:
                photograph(ui.stdout.readline().decode().strip())
            finally:
                ui.terminate()


if __name__ == "__main__":
    main()
