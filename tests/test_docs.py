"""The manual's commands run, its links lead somewhere, and the command line has its help."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ships_cli.cli.main import COMMANDS
from tests.helpers import ROOT, SHIPS, TEST_DATA, read_tsv

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_page(page, language, interpreter, folder):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    script = "".join(block for block in blocks if not block.startswith("pip install"))
    (folder / "test_data").symlink_to(TEST_DATA)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [*interpreter, script], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_readme(tmp_path):
    run_page("README.md", "sh", ["bash", "-ec"], tmp_path)
    named = re.findall(r"`(kg\.[\w.]+)`", PAGES[0].read_text())
    assert len(named) == 4
    assert all((tmp_path / name).is_file() for name in named)


def test_the_tutorial(tmp_path):
    run_page("docs/tutorial.md", "sh", ["bash", "-ec"], tmp_path)
    assert (read_tsv(tmp_path / "raw.assoc.tsv")["P_ADJ"] < 0.05).sum() > 1000
    (locus,) = read_tsv(tmp_path / "kg.assoc.loci.tsv").itertuples()
    assert locus.CHR == 11
    assert 63885769 <= int(locus.LEAD.partition(":")[2]) <= 63993287  # the causal SNPs
    assert read_tsv(tmp_path / "new.assigned.tsv")["CLUSTER"].notna().mean() > 0.95


def test_the_python_page(tmp_path):
    assert "MEAN_LD" in run_page("docs/python.md", "python", [sys.executable, "-c"], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_ends_with_an_example(ships, command):
    assert f"ships {command} " in ships(command, "--help").stdout.partition("Example:")[2]


def test_shell_completion():
    asked = {
        "_SHIPS_COMPLETE": "bash_complete",
        "COMP_WORDS": "ships cluster --met",
        "COMP_CWORD": "2",
    }
    done = subprocess.run(SHIPS, env=os.environ | asked, capture_output=True, text=True)
    assert done.stdout.split() == ["plain,--method"]
