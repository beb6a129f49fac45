"""Print each run-time requirement at its lower bound, as constraints for an installer."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [project["optional-dependencies"][name] for name in ("cluster", "geo", "heic", "raw")]
for requirements in [project["dependencies"], *extras]:
    for requirement in requirements:
        print(requirement.replace(">=", "==", 1))
