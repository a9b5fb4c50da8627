"""A dashboard of our own on 127.0.0.1, for benchmarks and tests."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

DASHBOARD = (sys.executable, "-m", "lm3l", "--port")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(
    command: Sequence[str | Path], folder: Path, log: Path, port: int = 0, **variables: str
) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Runs `command`, whose last word takes the port, and yields its address and process.

    Visitors' work is kept beside the log.
    """
    port = port or free_port()
    address = f"http://127.0.0.1:{port}"
    environment = os.environ | {"STREAMLIT_SERVER_HEADLESS": "true"}
    environment |= {"LM3L_HOME": str(log.with_name("kept"))} | variables
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, str(port)], cwd=folder, env=environment, stdout=output, stderr=output
        )
    try:
        for _ in range(300):
            assert process.poll() is None, log.read_text()
            with suppress(OSError), direct.open(f"{address}/_stcore/health", timeout=2):
                break
            time.sleep(0.2)
        yield address, process
    finally:
        process.terminate()
        try:
            process.wait(20)
        finally:
            process.kill()
