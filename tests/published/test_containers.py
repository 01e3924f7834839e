"""The container files must agree with the command that they start."""

import json
import re
from pathlib import Path

import pytest
import typer
import yaml

from floorcast.models import ModelOptions
from floorcast_agent.cli import app

DOCKER = Path(__file__).parents[2] / "docker"
DOCKERFILE = (DOCKER / "Dockerfile").read_text()


def settings(arguments):
    """What the real command line makes of these arguments."""
    name, *flags = arguments
    given = typer.main.get_command(app).commands[name].make_context(name, flags).params
    ModelOptions(models=given["models"], device=given["device"])
    return given


def pod(kind):
    deployment = next(yaml.safe_load_all((DOCKER / f"kubernetes/{kind}/worker.yaml").read_text()))
    return deployment["spec"]["template"]["spec"]


def test_each_image_starts_its_models_on_the_ports_that_it_exposes():
    cuda, cpu = (settings(json.loads(line)) for line in re.findall("^CMD (.*)", DOCKERFILE, re.M))
    assert (cpu["models"], cuda["models"], cuda["device"]) == ("bundled", "published", "cuda")
    for worker in (cpu, cuda):
        assert f"EXPOSE {worker['port']} {worker['metrics_port']}\n" in DOCKERFILE


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
def test_kubernetes_reaches_the_worker_and_waits_for_its_drain(kind):
    worker, base = settings(pod(kind)["containers"][0]["args"]), pod("cpu")
    ports = {port["name"]: port["containerPort"] for port in base["containers"][0]["ports"]}
    assert ports == {"health": worker["port"], "metrics": worker["metrics_port"]}
    assert worker["host"] == "0.0.0.0"
    assert base["terminationGracePeriodSeconds"] > worker["drain_timeout"]


def test_compose_waits_for_the_drain():
    worker = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]["worker"]
    assert int(worker["stop_grace_period"].rstrip("s")) > settings(["worker"])["drain_timeout"]
