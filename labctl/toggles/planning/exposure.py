"""Predicting which vulnerabilities a profile would open or close."""

from collections.abc import Mapping

from labctl.model.facts import Facts
from labctl.toggles.catalogue.lookup import parameters_for


def exposure_changes(facts: Facts, new_modes: Mapping[str, str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the vulnerabilities that these modes would expose on a host, and those that they would close.

    `new_modes` has the mode of each catalogue row that changes, and of `smt`.
    """
    parameters = parameters_for(facts)
    modes = dict(new_modes)
    # Where IBRS is what mitigates Retbleed, retpolines in its place open Retbleed.
    retbleed_uses_ibrs = "retbleed" in parameters and parameters["retbleed"].read(facts).text == "Mitigation: IBRS"
    if retbleed_uses_ibrs and modes.get("spectre_v2", "").startswith("retpoline"):
        modes.setdefault("retbleed", "off")

    exposes, closes = [], []
    for name, parameter in parameters.items():
        if name not in modes or not parameter.protects:
            continue
        status = parameter.read(facts)
        if status.text.startswith("Not affected"):
            continue
        if modes[name] == "off" and status.state != "off":
            exposes.append(parameter.vulnerability)
        elif modes[name] != "off" and status.state == "off":
            closes.append(parameter.vulnerability)

    for name, vulnerability in facts.vulnerabilities.items():
        if name in exposes:
            continue
        if modes.get("smt") == "on" and "SMT disabled" in vulnerability.text:
            exposes.append(name)
        elif modes.get("smt") == "off" and "SMT vulnerable" in vulnerability.text and name not in closes:
            closes.append(name)
    return tuple(exposes), tuple(closes)
