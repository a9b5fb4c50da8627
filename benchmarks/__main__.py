"""`python -m benchmarks [NAME ...]` runs the named benchmarks, or all of them."""

import importlib
import pkgutil
import platform
import sys
from pathlib import Path

names = sys.argv[1:] or [
    module.name
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if not module.name.startswith("_")
]
print(f"Python {platform.python_version()} on {platform.machine()}")
for name in names:
    module = importlib.import_module(f"benchmarks.{name}")
    if hasattr(module, "main"):
        print(f"\n## {name}\n", flush=True)
        module.main()
