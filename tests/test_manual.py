"""The manual's examples run, and its links lead somewhere.

A block's language says how it is tested:

    sh, python   run in the page's order, in a folder that holds a copy of samples/
    output       each line is among what the page's examples printed, and each number within a tenth of the one shown
    mfg          parses; one whose first line is `// NAME.mfg` is saved under that name for the commands after it
    console      needs what a test lacks, so only its mm2nn commands are held to the command line's grammar
"""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import manual
from manual import is_printed
from mm2nn.language import read_model
from mm2nn.language.source import Source
from mm2nn.language.syntax import parse
from support import ROOT, parse_command, require, warm_python

UNTESTED = {"c", "json", "lua", "sparql", "text"}
SHARED_BUILD = re.compile(
    r"(?m)^mm2nn build samples/(milling|mills|moulding|column|sealing|spindle)/(model|first)\.mfg -o (\S+)( +#.*)?$"
)
SERVING_IN_THE_BACKGROUND = """
mm2nn() {
    [ "$1" = serve ] || { $WARM "$(type -P mm2nn)" "$@"; return; }
    $WARM "$(type -P mm2nn)" "$@" --port $PORT &
    until curl --silent --output /dev/null localhost:$PORT; do kill -0 $!; sleep 0.1; done
}
textx() { $WARM "$(type -P textx)" "$@"; }
python() { if [[ $1 = samples/* ]]; then $WARM "$@"; else command python "$@"; fi; }
"""


def pages(*languages):
    found = [page for page in manual.PAGES if not languages or manual.examples(page, *languages)]
    return pytest.mark.parametrize("page", found, ids=manual.name)


def as_shell(example, sample):
    def copied(found):
        return "mkdir -p {1}; cp -r {0}/out/. {1}; cat {0}/std*".format(sample(found[1], found[2]), found[3])

    if example.language == "sh":
        return SHARED_BUILD.sub(copied, example.text)
    if example.language == "python":
        return f"printf %s {shlex.quote(example.text)} > example.py; $WARM example.py\n"
    saved_as = re.match(r"// (\w+\.mfg)\n", example.text)
    return f"printf %s {shlex.quote(example.text)} > {saved_as[1]}\n" if saved_as else ""


def printed_by(script, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    settings = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PORT": port,
        "WARM": " ".join(warm_python()),
        "HOME": str(folder),
        "MM2NN_KB": str(folder / "kb"),
    }
    command = [require("bash"), "-exc", SERVING_IN_THE_BACKGROUND + script.replace(":8080", f":{port}")]
    with (folder / "log.txt").open("w+") as log:
        shell = subprocess.Popen(
            command, cwd=folder, env=os.environ | settings, stdout=log, stderr=log, start_new_session=True
        )
        try:
            status = shell.wait(timeout=600)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        log.seek(0)
        printed = log.read()
    assert status == 0, printed[-4000:]
    return printed


def test_a_stale_figure_is_noticed():
    assert is_printed("the error is 1,880 J", "GOOD: the  error is 1,900 J.")
    assert not is_printed("the error is 1,880 J", "GOOD: the error is 2,500 J.")


@pytest.mark.slow
@pages("sh", "python")
def test_the_examples_run_and_print_what_is_shown(page, sample, tmp_path):
    require("curl")
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    script = "".join(as_shell(example, sample) for example in manual.examples(page, "sh", "python", "mfg"))
    printed = printed_by(script, tmp_path)
    shown = [part for example in manual.examples(page, "output") for part in re.split("[\n…]", example.text)]
    assert [part for part in shown if not is_printed(part, printed)] == []


@pages("mfg")
def test_the_models_are_sound(page, tmp_path):
    for example in manual.examples(page, "mfg"):
        statements = {type(one).__name__ for one in parse(Source(page.name, example.text)).statements}
        if {"Data", "Process"} <= statements:
            read_model(tmp_path / "model.mfg", without_data=True, text=example.text)


@pages("console")
def test_the_commands_that_need_a_plant_are_well_formed(page):
    for example in manual.examples(page, "console"):
        for line in re.findall(r"^(?:\w+=\S+ )*mm2nn (.*)", example.text.replace("\\\n", ""), re.MULTILINE):
            parse_command(shlex.split(re.split(r" [|>&]", line)[0], comments=True))


@pages()
def test_every_block_says_what_it_holds(page):
    languages = {example.language for example in manual.examples(page)}
    assert languages <= {"sh", "python", "output", "mfg", "console", *UNTESTED}


@pages()
def test_links_lead_somewhere(page):
    for link in manual.links(page):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), link
            assert not anchor or anchor in manual.anchors(target), link


def test_the_readme_leads_to_every_page():
    readme, *others = manual.PAGES
    assert set(map(manual.name, others)) <= {link.partition("#")[0] for link in manual.links(readme)}


@pages()
def test_the_source_files_that_it_names_exist(page):
    for path in re.findall(r"`((?:\w+/)+\w+\.(?:py|js|tx|ecore|ttl))`", page.read_text(encoding="utf-8")):
        assert path.startswith("out/") or (ROOT / path).exists() or (ROOT / "src/mm2nn" / path).exists(), path
