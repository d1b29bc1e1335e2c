"""The walkthrough in Firefox. Playwright drives only its own build, so this speaks Marionette."""

import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tinygrad_xor import MLP, cross_entropy, walkthrough

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
EVERY_STEP = Path(__file__).with_name("every_step.js").read_text()
SETTINGS = {"marionette.port": 0, "ui.prefersReducedMotion": 1}  # 0 is any free port


@pytest.fixture
def firefox(tmp_path):
    """A function that sends one WebDriver command, and returns its result."""
    if not FIREFOX:
        pytest.skip("Firefox is not installed")
    settings = [f'user_pref("{name}", {value});' for name, value in SETTINGS.items()]
    (tmp_path / "user.js").write_text("\n".join(settings))
    command = [FIREFOX, "--headless", "--offline", "--marionette", "--profile", tmp_path]
    with subprocess.Popen(command) as process:
        try:
            port = tmp_path / "MarionetteActivePort"
            for _ in range(1200):
                if process.poll() is not None or (port.exists() and port.read_text()):
                    break
                time.sleep(0.05)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 60) as connection:
                yield _session(connection)
        finally:
            process.terminate()


def _session(connection):
    replies = connection.makefile("rb")

    def receive():  # a message is its length, a colon, and JSON
        length = b"".join(iter(lambda: replies.read(1).strip(b":"), b""))
        return json.loads(replies.read(int(length)))

    def send(name, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{name}", parameters])
        connection.sendall(f"{len(message)}:{message}".encode())
        _, _, error, result = receive()
        assert not error, error
        return result.get("value")

    receive()  # a greeting
    send("NewSession")
    return send


def test_a_classifier_can_be_read_stepped_played_and_asked_why(firefox, tmp_path):
    def find(selector):
        [key] = firefox("FindElement", using="css selector", value=selector).values()
        return key

    def read(selector):
        return firefox("GetElementText", id=find(selector))

    def press(key):
        strokes = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")]
        firefox("PerformActions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    model, path = MLP(2, [2, 3], seed=0), tmp_path / "steps.html"
    loss = cross_entropy(model([1, 2]), 2)
    walkthrough(loss).write(path)
    loss.backward()
    firefox("Navigate", url=path.as_uri())
    assert firefox("ExecuteScript", script=f"return ({EVERY_STEP})()", args=[]) == ["35 / 36", []]

    press("0")
    firefox("ElementClick", id=find(".node.weight rect"))
    assert f"L0.N0.w0.grad = {model.parameters()[0].grad:g}" in read("#formula")
    firefox("ElementClick", id=find("#paths summary"))
    assert "p - target" in read("#paths")

    firefox("ElementClick", id=find("#forward"))
    firefox("ElementClick", id=find("#next"))
    press(" ")
    assert read("#play") == "Pause"
    firefox("ElementClick", id=find("#play"))
    press(" ")  # if that also pressed the button, it would pause again
    assert read("#play") == "Pause"
