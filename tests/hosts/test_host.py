import asyncio
import contextlib
import os
from pathlib import Path

import pytest

from labctl.errors import CommandFailed, Unreachable
from labctl.hosts.facts.read import read_facts
from labctl.hosts.job import Transcript
from labctl.hosts.sampler import sample_cores

AWKWARD_ARGUMENTS = [
    "$(touch x)",
    "a b",
    "it's",
    '"',
    "\\n",
    "\\0101\\c",
    "two\nlines",
    "`id`",
    "!x",
    "é",
    "",
    "-n",
    "%s",
]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


async def wait_until_gone(pid):
    async with asyncio.timeout(30):
        while is_alive(pid):
            await asyncio.sleep(0.05)
    return True


async def test_arguments_stay_text(host):
    command = ["printf", "%s|", *AWKWARD_ARGUMENTS]
    assert await host.output(command) == "".join(f"{word}|" for word in AWKWARD_ARGUMENTS)
    assert await host.run_job(command) == "".join(f"{word}|" for word in AWKWARD_ARGUMENTS)


async def test_run_returns_the_status_and_both_streams(host):
    result = await host.run("echo out; echo err >&2; exit 3", check=False)
    assert (result.status, result.stdout, result.stderr) == (3, "out\n", "err\n")
    with pytest.raises(CommandFailed, match=r"failed \(3\): err"):
        await host.run("echo err >&2; exit 3")


async def test_large_input_arrives_unchanged(host, tmp_path):
    (tmp_path / "in").write_bytes(os.urandom(3_000_000))
    await host.run(["tee", tmp_path / "out"], stdin=tmp_path / "in")
    assert (tmp_path / "out").read_bytes() == (tmp_path / "in").read_bytes()


async def test_invalid_utf8_is_replaced(host):
    assert await host.output(r"printf 'a\377b'") == "a\ufffdb"
    assert await host.output("echo $LC_ALL") == "C"


async def test_more_commands_at_once_than_sshd_allows(remote):
    assert await asyncio.gather(*(remote.output(f"sleep .1; echo {n}") for n in range(15))) == [*map(str, range(15))]


async def test_a_command_that_times_out_is_unreachable(host):
    with pytest.raises(Unreachable, match="no answer"):
        await host.run("sleep 0.6", timeout=0.1)


async def test_job_streams_and_gives_its_status(host):
    async with host.start("echo 12; echo two >&2; exit 7") as job:
        assert [line async for line in job.lines()] == ["12", "two"]
        assert await job.wait() == 7


async def test_job_and_its_children_end_with_the_block(host, tmp_path):
    script = "trap '' TERM; sleep 300 & echo $!; setsid sleep 300 & echo $!; wait"
    async with host.start(script, grace_s=1, cleanup=f"touch {tmp_path}/cleaned") as job:
        lines = job.lines()
        pids = [job.pid, int(await anext(lines)), int(await anext(lines))]
    assert all([await wait_until_gone(pid) for pid in pids])
    assert (tmp_path / "cleaned").exists()


async def test_job_gets_the_chosen_signal(host):
    async with host.start("trap 'echo got INT; exit' INT; echo up; while :; do sleep .1; done", signal="INT") as job:
        await anext(job.lines())
    assert "got INT" in job.output


async def test_job_dies_with_the_link(remote, tmp_path):
    async with remote.start(["sleep", "300"], cleanup=f"touch {tmp_path}/cleaned") as job:
        await remote.close()
        with pytest.raises(Unreachable):
            await job.wait()
        assert await wait_until_gone(job.pid)
    async with asyncio.timeout(30):
        while not (tmp_path / "cleaned").exists():
            await asyncio.sleep(0.05)


async def test_facts_and_samples_of_a_real_host(host):
    facts = await read_facts(host)
    assert (facts.cpus, facts.kernel, facts.uid) == (os.cpu_count(), os.uname().release, os.getuid())
    async with contextlib.aclosing(sample_cores(host, lambda: 0.2)) as samples:
        first, second = await anext(samples), await anext(samples)
    assert second.time > first.time
    assert set(second.cpus) <= set(range(os.cpu_count()))


def test_transcript_keeps_both_ends_in_bounded_memory():
    transcript = Transcript()
    for number in range(400_000):
        transcript.add(f"line {number}")
    text = str(transcript)
    assert text.startswith("line 0\n") and text.endswith("line 399999") and "lines left out]" in text
    assert len(text) < 1.4e6
