"""The SSH link drops, stalls, or stays away."""

import random
import time

from labctl.history.store import History
from tests.support.experiments import Light, assert_sound, ended, report, runs_of
from tests.support.processes import labctl, wait_until


def step(id):
    with History() as history:
        return history.progress(id)["far"].step


def test_link_that_drops_and_comes_back_later(light, link):
    light.hold(4)
    id = light.start("-H", "far")
    light.held(4)
    link.up = False
    link.drop()
    wait_until(lambda: step(id) == "reconnecting")
    time.sleep(1)
    link.up = True
    experiment = ended(id)
    assert experiment.status == "done"
    assert any("round 2 was interrupted" in text for text in experiment.hosts[0].warnings)
    assert [run.status for run in runs_of(id) if run.round == 2] == ["superseded", "failed", "ok", "ok"]
    assert_sound(id, light, "far")


def test_link_that_stalls_silently(light, link, monkeypatch):
    monkeypatch.setenv("LABCTL_LINK_TIMEOUT", "6s")
    light.hold(1)
    id = light.start("-H", "far")
    light.held(1)
    link.stall()
    assert ended(id).status == "done"
    assert report(id)["comparisons"][0]["rounds"] == 3
    assert_sound(id, light, "far")


def test_link_that_drops_at_random_moments(tmp_path, link):
    light, random_source = Light(tmp_path, rounds=6, seconds=0.1), random.Random(3)
    id = light.start("-H", "far")
    wait_until(lambda: runs_of(id))
    for _ in range(3):
        time.sleep(random_source.uniform(0, 1.2))
        link.drop()
    assert ended(id).status == "done"
    assert report(id)["comparisons"][0]["rounds"] == 6
    assert_sound(id, light, "far")


def test_round_is_tried_a_bounded_number_of_times(light, link):
    for run in range(1, 5):
        light.hold(run)
    id = light.start("-H", "far")
    for run in range(1, 5):
        light.held(run)
        link.drop()
    assert "round 1 was interrupted 4 times" in ended(id).hosts[0].error
    assert_sound(id, light, "far")


def test_host_that_stays_away_fails_and_can_be_resumed(light, link, monkeypatch):
    monkeypatch.setenv("LABCTL_PATIENCE", "2s")
    light.hold(3)
    id = light.start("-H", "far")
    light.held(3)
    link.up = False
    link.drop()
    host = ended(id).hosts[0]
    assert (host.status, host.restored) == ("failed", True)
    assert "can't reach" in host.error
    link.up = True
    assert_sound(id, light, "far")
    labctl("resume", id)
    assert report(id)["comparisons"][0]["rounds"] == 3
