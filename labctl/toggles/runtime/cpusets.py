"""The cpusets of cgroup v1. The kernel takes a CPU that goes offline out of them, and never puts it back."""

from collections.abc import Mapping

from labctl.hosts.facts.read import parse_cpu_list
from labctl.hosts.script_files import script_text


def list_cpusets_script() -> str:
    """Return the script whose output `cpuset_files` reads."""
    return script_text(__package__, "list_cpusets.sh")


def cpuset_files(output: Mapping[str, str]) -> dict[str, str]:
    """Return the files that the script printed, by path. A cgroup's name may contain colons."""
    lines = (line.rpartition(":") for line in output.get("@cpuset", "").split("\n") if line)
    return {path: cpus for path, _, cpus in lines}


def cpusets_in(files: Mapping[str, str]) -> dict[str, str]:
    """Return the CPUs of each cpuset by the path of its file. Parents come first, as they must when a set grows."""
    paths = [path for path in files if path.endswith(("/cpuset.cpus", "/cpus"))]
    return {path: files[path] for path in sorted(paths, key=lambda path: (path.count("/"), path))}


def emptied_without_smt(files: Mapping[str, str]) -> list[str]:
    """Return the folders of the cpusets that have none of the CPUs which stay online without SMT."""
    first_threads = {min(parse_cpu_list(text)) for path, text in files.items() if path.endswith("_siblings_list")}
    return [
        path.rpartition("/")[0]
        for path, cpus in cpusets_in(files).items()
        if cpus and first_threads and first_threads.isdisjoint(parse_cpu_list(cpus))
    ]
