"""The wheel and the docs."""

import json
import os
import re
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import typer

import irislatch
from helpers.paths import ROOT
from irislatch.cli import app
from irislatch.core.errors import ADVICE
from irislatch.core.settings import Settings
from irislatch.service.app import create_app
from irislatch.service.context import Service

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/**/*.md")]


def test_the_wheel_runs_the_demo_by_itself_without_torch(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site := tmp_path / "site")
    program = f"""
import sys
sys.modules["torch"] = sys.modules["onnx"] = None
import irislatch.cli, irislatch_models
assert all(m.__file__.startswith({str(site)!r}) for m in (irislatch, irislatch_models))
irislatch.cli.main()
"""
    command = [sys.executable, "-c", program, "demo", "--json"]
    output = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}
    )
    assert json.loads(output)["attempts"][0]["outcome"] == "match"
    for data in (
        "evaluation/reports/pages/base.html",
        "service/pages/kiosk.js",
        "matching/kernel.cu",
    ):
        assert (site / "irislatch" / data).exists()


def commands(group=None, prefix=""):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        yield prefix + name, command
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def typed(block):
    return re.findall(r"^\$ (.*)", block.replace("\\\n", ""), re.M)


def test_every_command_and_option_is_documented():
    shared, *sections = re.split(r"\n###? ", (ROOT / "docs/commands.md").read_text())
    by_name = dict(section.split("\n", 1) for section in sections)
    for name, command in commands():
        for flag in (p.opts[0] for p in command.params if p.opts[0].startswith("--")):
            assert f"`{flag}" in shared + by_name[name], f"{name} {flag}"
        assert name in by_name


def test_every_setting_and_route_is_documented(verifier):
    settings, api = ((ROOT / f"docs/{name}.md").read_text() for name in ("settings", "api"))
    assert re.findall(r"^\| `(\w+)` \|", settings, re.M) == list(Settings.model_fields)
    for path, methods in create_app(Service(verifier, Settings(), None)).openapi()["paths"].items():
        assert [each for each in methods if f"`{each.upper()} {path}`" not in api] == [], path


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.name)
def test_the_console_examples_run(page, cli):
    """Those that need real images or hardware are marked `sh`, and are only parsed."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    lines = [
        line.replace("8470", port) for block in blocks(page, "console") for line in typed(block)
    ]
    script = "\n".join(["trap 'jobs -p | xargs -r kill' EXIT", *lines])
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "IRISLATCH_PORT": port, "no_proxy": "*"}
    cli("demo")
    subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], env=environment, check=True, timeout=300
    )


def test_the_other_examples_use_real_commands_and_options():
    known, seen = dict(commands()), 0
    for line in (line for page in PAGES for block in blocks(page, "sh") for line in typed(block)):
        if found := re.match(r"(?:sudo )?(?:irislatch|scripts/run) (\S+)( \S+)?", line):
            command = known.get("".join(found.groups("")), known[found[1]])
            assert set(re.findall(r" (--[\w-]+)", line)) <= {
                o for p in command.params for o in p.opts
            }
            seen += 1
    assert seen > 10


def test_the_settings_examples_load(tmp_path):
    examples = [
        block for page in PAGES for block in blocks(page, "toml") if "[[kiosk]]" not in block
    ]
    for example in [*examples, (ROOT / "deploy/jetson/irislatch.toml").read_text()]:
        (tmp_path / "example.toml").write_text(example)
        assert Settings.load(tmp_path / "example.toml") != Settings()


def test_every_public_name_and_reason_is_documented():
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in [*irislatch.__all__, *ADVICE] if f"`{name}" not in page] == []


def test_the_python_examples_run(cli):
    cli("demo")
    examples = [code for page in PAGES for code in blocks(page, "python")]
    assert len(examples) >= 2
    for code in examples:
        exec(code, {})


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text())
    assert len(named) > 20
    for name in named:
        assert (ROOT / "edge/irislatch" / name).exists() or (ROOT / name).exists(), name


def test_links_lead_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {name}#{anchor}"
