#!/usr/bin/env python3
"""An input from a category is a JSON file that maps each node's id to its output."""

import json
import os
from pathlib import Path

parts = json.loads(Path(os.environ["SWAW_INPUT_TOTALS"]).read_text())
Path("all.csv").write_text("".join(Path(path).read_text() for path in parts.values()))
