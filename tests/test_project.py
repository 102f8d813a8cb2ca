"""The wheel and the docs."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import typer

import irislatch
from irislatch.cli import app
from irislatch.errors import ADVICE

ROOT = Path(__file__).parent.parent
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
    assert (site / "irislatch/bench/report.html").exists()


def test_every_command_and_option_is_documented():
    sections = (ROOT / "docs/commands.md").read_text().split("\n## ")
    for name, command in typer.main.get_command(app).commands.items():
        section = next(each for each in sections if each.startswith(f"{name}\n"))
        for flag in (p.opts[0] for p in command.params if p.opts[0].startswith("--")):
            assert flag in sections[0] + section, f"{name} {flag}"


def test_every_public_name_and_reason_is_documented():
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in [*irislatch.__all__, *ADVICE] if f"`{name}" not in page] == []


def test_the_python_examples_run(cli):
    cli("demo")
    examples = [
        code
        for page in PAGES
        for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)
    ]
    assert len(examples) >= 2
    for code in examples:
        exec(code, {})


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
