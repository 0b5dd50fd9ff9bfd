"""`python -m benchmarks [NAME...]` prints each figure beside its baseline, as a Markdown table."""

import importlib
import pkgutil
import sys

import benchmarks

MET = {True: "yes", False: "NO", None: "can't tell"}


def main(chosen: list[str]) -> int:
    names = [it.name for it in pkgutil.iter_modules(benchmarks.__path__) if it.name[0] != "_" and it.name != "figures"]
    if unknown := set(chosen) - set(names):
        print(f"no benchmark {', '.join(unknown)}; choose from {', '.join(names)}", file=sys.stderr)
        return 2
    print("| What | Measured | Baseline | Target | Met |\n|---|---|---|---|---|")
    missed = False
    for name in chosen or names:
        for it in importlib.import_module(f"benchmarks.{name}").measure():
            print(f"| {it.what} | {it.measured} | {it.baseline} | {it.target} | {MET[it.met]} |", flush=True)
            missed |= it.met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
