"""`python -m benchmarks [NAME...]` prints each figure beside its baseline, as a Markdown table."""

import importlib
import pkgutil
import sys

import benchmarks

MET = {True: "yes", False: "NO", None: "can't tell"}


def main(chosen: list[str]) -> int:
    """Run the chosen benchmarks, or all of them. Return 1 if a target was missed."""
    modules = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    names = [name for name in modules if not name.startswith("_") and name != "figures"]
    if unknown := set(chosen) - set(names):
        print(f"no benchmark {', '.join(unknown)}; choose from {', '.join(names)}", file=sys.stderr)
        return 2
    print("| What | Measured | Baseline | Target | Met |\n|---|---|---|---|---|")
    missed = False
    for name in chosen or names:
        for row in importlib.import_module(f"benchmarks.{name}").measure():
            print(f"| {row.what} | {row.measured} | {row.baseline} | {row.target} | {MET[row.met]} |", flush=True)
            missed |= row.met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
