"""`python -m benchmarks [suite[:case,case]] ...` runs the named suites.

With no name it runs all but `scale`.
"""

import importlib
import os
import platform
import sys

SUITES = ["queries", "updates", "serving", "writes", "imports", "lists", "shapes"]
SUITES += ["factorization", "paper", "accuracy", "replay", "variety", "shop", "rules"]
SUITES += ["operation", "sharing"]


def main():
    chosen = [argument.partition(":") for argument in sys.argv[1:] or SUITES]
    if unknown := [name for name, _, _ in chosen if name not in [*SUITES, "scale"]]:
        sys.exit(f"There is no suite {unknown[0]}. The suites are {', '.join(SUITES)}.")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for name, _, cases in chosen:
        suite = importlib.import_module(f"benchmarks.{name}")
        print(f"\n# {name}: {suite.__doc__.splitlines()[0]}", flush=True)
        for case in cases.split(",") if cases else suite.CASES:
            try:
                suite.run(case)
            except FileNotFoundError as error:
                print(f"{case}: skipped, as {error.filename} is missing", flush=True)


if __name__ == "__main__":
    main()
