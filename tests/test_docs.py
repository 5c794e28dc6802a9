import re
import shlex
from pathlib import Path

import pytest

from pineugode.cli import arguments, main
from pineugode.cli.commands import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.name}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_examples_run(code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    printed = capsys.readouterr().out
    assert printed or any(tmp_path.rglob("model.json"))
    for promised in re.findall(r"print.*# (\(.*\))", code):
        assert promised in printed


def commands_in(text):
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).splitlines()
    words = (shlex.split(line, comments=True) for line in lines)
    return [own[own.index("pineugode") + 1 :] for own in words if "pineugode" in own]


def test_every_command_in_the_docs_and_the_help_parses():
    texts = [page.read_text("utf-8") for page in PAGES] + [f"```sh\n{arguments.EXAMPLES}```"]
    commands = [command for text in texts for command in commands_in(text)]
    assert {arguments.parsed(command)["command"] for command in commands} == set(COMMANDS)


def test_the_readmes_commands_run_in_their_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{k},{step / 5},{k + step / 4},{k}" for k in range(3) for step in range(60)]
    Path("tracks.csv").write_text("\n".join(["id,time,x,y", *rows]))
    brief = {"train": "--steps 2 --searches 0", "discover": "--steps 2 --searches 1 --effort 0.02"}
    for command in commands_in(PAGES[0].read_text("utf-8")):
        if command[0] != "demo":  # It has a test of its own.
            assert main(command + brief.get(command[0], "").split()) == 0, command
    assert {"tracks-forecast.csv", "tracks-forecast.png"} <= {x.name for x in tmp_path.iterdir()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in titles]
