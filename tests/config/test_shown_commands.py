"""Every command that the manual shows is one that its program takes."""

import re
import shlex
import subprocess

import pytest
import typer
import yaml

from gpuyard.cli import toolchain
from gpuyard.cli.main import application
from gpuyard.config import StackError, load_file, targets
from gpuyard.config.slips import slip_warnings
from support.paths import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])
FENCED = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```")


def scripts(page):
    blocks = [block for language, block in FENCED.findall(page.read_text()) if language in ("sh", "bash")]
    return [re.sub(r"<([\w-]+)>", r"\1", block) for block in blocks]


def shown(program):
    """The arguments of each use of a program, in a shell block or in backticks, with its page."""
    found = {}
    for page in PAGES:
        spans = [
            span.replace("\n", " ") for span in re.findall(r"`([^`]+)`", FENCED.sub("", page.read_text()))
        ]
        for line in "\n".join([*scripts(page), *spans]).replace("\\\n", " ").splitlines():
            for rest in re.findall(rf"(?:^|&& |\| |; |\$\()\s*(?:\w+=\S+ )*{program} ([a-z-].*)", line):
                command = re.match(r"""(?:'[^']*'|"[^"]*"|\$\([^)]*\)|[^|&;)<>#'"])*""", rest)[0]
                found.setdefault(
                    tuple(shlex.split(re.sub(r"\$\([^)]*\)", "x", command))), page.relative_to(ROOT)
                )
    assert found
    return found


@pytest.mark.parametrize("page", [page for page in PAGES if scripts(page)], ids=lambda page: page.stem)
def test_every_shell_block_parses(page):
    subprocess.run(["bash", "-n"], input="\n".join(scripts(page)), text=True, check=True)


def test_gpuyard_has_every_command_and_flag():
    root, unknown = typer.main.get_command(application()), []
    for (name, *words), page in shown("gpuyard").items():
        command = root if name.startswith("-") else root.commands.get(name)
        known = (
            {word for each in command.params for word in (*each.opts, *each.secondary_opts)}
            if command
            else ()
        )
        flags = {word.partition("=")[0] for word in (name, *words) if re.match(r"--?[a-z]", word)}
        if not command or flags - {*known, "--help"}:
            unknown.append(f"{page}: gpuyard {name} {' '.join(words)}")
    assert unknown == []


def test_make_has_every_target():
    known = set(re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text()))
    assert {word for words in shown("make") for word in words if "=" not in word} <= known


@pytest.mark.contract
@pytest.mark.parametrize("program", ["pulumi", "kubectl", "helm"])
def test_the_real_program_takes_every_command_and_flag(program, tmp_path):
    """With `--help`, it checks the rest and does nothing. The first may be taken for a flag's value."""
    refused, env = [], toolchain.environment()
    for words, page in shown(program).items():
        own = words[: words.index("--")] if "--" in words else words
        result = subprocess.run(
            [program, *own, "--help", "--help"],
            cwd=tmp_path,
            env=env,
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode:
            refused.append(f"{page}: {program} {' '.join(words)}: {result.stderr[:200]}")
    assert refused == []


def settings_shown():
    """Those with a key, and not a placeholder for one."""
    return {
        words: page
        for words, page in shown("pulumi").items()
        if words[:2] == ("config", "set") and any(re.match(r"[a-z]", word) for word in words[2:])
    }


def test_every_setting_is_shown_with_its_prefix():
    keys = [next(word for word in words[2:] if word[0] != "-") for words in settings_shown()]
    assert len(keys) > 5
    assert [key for key in keys if not re.match(r"\w+:", key)] == []


@pytest.mark.engine
def test_every_setting_reaches_a_key_of_some_target(project):
    for words, page in settings_shown().items():
        faults = []
        project.configure({}).run(*words, input="typed")
        written = project.local.config_file.read_text()
        for target in targets.NAMES:
            stack = yaml.safe_load(written)
            stack["config"].setdefault("gpuyard:cluster", {})["target"] = target
            project.local.file.write_text(yaml.safe_dump(stack))
            try:
                said = " ".join(slip_warnings(load_file(project.local.file)))
            except StackError as error:
                said = str(error)
            faults.append(re.search(r"Unknown key|stored in plain text|does not read", said))
        assert "test:" not in written and not all(faults), f"{page}: {' '.join(words)}"
