"""An earlier commit, to be timed beside this one in the same run. It needs git."""

import subprocess
from pathlib import Path

from lm3l.core.locations import APP_FOLDER

EARLIER = "d9c0a0e"


def unpack_earlier(folder: Path) -> Path:
    """Returns the folder to put on PYTHONPATH."""
    source = folder / "earlier"
    source.mkdir()
    archive = subprocess.check_output(["git", "archive", EARLIER], cwd=APP_FOLDER)
    subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
    return source
