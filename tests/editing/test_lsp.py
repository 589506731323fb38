"""A real client talks to the real `mm2nn lsp`. In a text, ¦ marks the cursor."""

import asyncio
import os
import re
import signal
import sys
from itertools import count
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.client import LanguageClient

import mm2nn
from mm2nn.editing.function_help import FUNCTION_HELP
from mm2nn.language.formulas.compiler import FUNCTION_NAMES

pytestmark = pytest.mark.slow

ENERGIES = ["", "", -9999, *range(9, 180, 3)]
CUTS = 'Part,Speed (rpm),"Tool ""A""",Energy (J),Note\n' + "".join(
    f"P{n % 6},{1000 + 10 * n},{'new' if n % 3 else 'worn'},{energy},[x](http://a.test) `b`\n"
    for n, energy in enumerate(ENERGIES)
)
MODEL = """data "cuts.csv" { group by "Part" }
process Milling {
    equipment Mill { parameter speed [rpm] from "Speed (rpm)" }
    metric energy [J] from "Energy (J)" missing -9999
}
predict energy { inputs speed }
"""


def units(text):
    return len(text.encode("utf-16-le")) // 2


class Editor:
    def __init__(self, folder):
        self.folder, self.loop, self.client = folder, asyncio.new_event_loop(), LanguageClient("tests", "1")
        self.published, self.numbers = [], count()
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self.published.append(params))
        environment = os.environ | {"PLANT_DB": f"sqlite:///{folder / 'plant.db'}"}
        command = str(Path(sys.executable).with_name("mm2nn"))
        self.wait(self.client.start_io(command, "lsp", "--stdio", env=environment, cwd=folder))
        self.ask("initialize", types.InitializeParams(types.ClientCapabilities()))

    def wait(self, awaited):
        return self.loop.run_until_complete(asyncio.wait_for(awaited, 60))

    def ask(self, method, params):
        async def asked():
            return await self.client.protocol.send_request_async(method, params)

        return self.wait(asked())

    def tell(self, method, params):
        async def told():
            self.client.protocol.notify(method, params)

        self.wait(told())

    def open(self, text, uri=None):
        if hasattr(self, "uri"):
            self.tell("textDocument/didClose", types.DidCloseTextDocumentParams(self.document))
        self.uri, self.version = uri or (self.folder / f"model {next(self.numbers)}.mfg").as_uri(), 1
        self.document = types.TextDocumentIdentifier(self.uri)
        self._take(text)
        self.tell(
            "textDocument/didOpen",
            types.DidOpenTextDocumentParams(types.TextDocumentItem(self.uri, "mfg", 1, self.text)),
        )
        return self

    def change(self, text):
        self._take(text)
        self.version += 1
        document, whole = (
            types.VersionedTextDocumentIdentifier(self.version, self.uri),
            types.TextDocumentContentChangeWholeDocument(self.text),
        )
        self.tell("textDocument/didChange", types.DidChangeTextDocumentParams(document, [whole]))
        return self

    def _take(self, text):
        self.text, lines = text.replace("¦", ""), re.split("\r\n|\n", text.partition("¦")[0])
        self.cursor = types.Position(len(lines) - 1, units(lines[-1]))

    def faults(self, *codes):
        """Waits until the editor shows just these."""

        async def shown():
            while True:
                own = [one for one in self.published if (one.uri, one.version) == (self.uri, self.version)]
                if own and tuple(one.code for one in own[-1].diagnostics) == codes:
                    return own[-1].diagnostics
                await asyncio.sleep(0.01)

        return self.wait(shown())

    def split(self, span):
        """The text before, in and after a range."""
        lines, whole = re.split("(?<=\n)", self.text), self.text.encode("utf-16-le")
        start, end = (2 * (units("".join(lines[: at.line])) + at.character) for at in (span.start, span.end))
        return [part.decode("utf-16-le") for part in (whole[:start], whole[start:end], whole[end:])]

    def items(self, trigger=None):
        context = trigger and types.CompletionContext(types.CompletionTriggerKind.TriggerCharacter, trigger)
        while (
            found := self.ask("textDocument/completion", types.CompletionParams(self.document, self.cursor, context))
        ).is_incomplete:
            pass
        return {item.label: item for item in found.items}

    def accept(self, label):
        edit = self.items()[label].text_edit
        before, _, after = self.split(edit.range)
        return before + edit.new_text + after

    def hover(self):
        self.items()
        found = self.ask("textDocument/hover", types.HoverParams(self.document, self.cursor))
        return found and found.contents.value

    def definitions(self):
        return self.ask("textDocument/definition", types.DefinitionParams(self.document, self.cursor))

    def renamed(self, name):
        (edits,) = self.ask(
            "textDocument/rename", types.RenameParams(self.document, self.cursor, name)
        ).changes.values()
        for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
            before, _, after = self.split(edit.range)
            self.text = before + edit.new_text + after
        return self.text

    def workers(self):
        tasks = Path(f"/proc/{self.client._server.pid}/task")
        return [int(pid) for task in tasks.iterdir() for pid in (task / "children").read_text().split()]

    def stop(self):
        self.ask("shutdown", None)
        self.tell("exit", None)
        code = self.wait(self.client._server.wait())
        self.wait(self.client.stop())
        self.loop.close()
        return code


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant") / "my plant µ"
    (folder / "old runs").mkdir(parents=True)
    (folder / "cuts.csv").write_text(CUTS)
    (folder / "old runs" / "june.csv").write_text("1,2.5\n2,3.5\n")
    (folder / "lab.csv").write_text("Piece;Hardness\nP0;1,5\nP1;2,5\n")
    (folder / "numpy.py").write_text("raise SystemExit('the opened folder is no place to import from')")
    editor = Editor(folder)
    yield editor
    assert editor.stop() == 0


def test_faults_are_those_of_check(editor, monkeypatch):
    text = MODEL.replace("Speed (rpm)", "Sped (rpm)").replace("{ inputs speed }", "using tres")
    shown = editor.open(text).faults("absent-column", "unknown-family")
    monkeypatch.chdir(editor.folder)
    with pytest.raises(mm2nn.InputError) as error:
        mm2nn.check("model.mfg", text=text)
    assert [one.message for one in shown] == [fault.message for fault in error.value.faults]
    assert [editor.split(one.range)[1] for one in shown] == ['from "Sped (rpm)"', "tres"]
    editor.change(MODEL).faults()


def test_faults_of_the_text_do_not_wait_for_the_data(editor):
    editor.open(MODEL.replace("cuts.csv", "absent.csv").replace("inputs speed", "inputs sped"))
    editor.faults("no-such-file", "unknown-name")
    first = next(one for one in editor.published if one.uri == editor.uri)
    assert [one.code for one in first.diagnostics] == ["unknown-name"]


def test_a_fault_that_only_the_analysis_finds_is_shown(editor):
    (editor.folder / "few.csv").write_text("".join(CUTS.splitlines(keepends=True)[:7]))
    editor.open(MODEL.replace("cuts.csv", "few.csv"))
    with pytest.raises(mm2nn.InputError) as error:
        mm2nn.check(editor.folder / "model.mfg", text=editor.text)
    (shown,) = editor.faults(error.value.faults[0].check or None)
    assert editor.split(shown.range)[1] == "energy"


@pytest.mark.parametrize(
    ("text", "code", "underlined"),
    [
        ("process P { /* 😀µ° */ metric y = 1 + nope }", "unknown-name", "nope"),
        ("\ufeffprocess P { metric y = nope }", "unknown-name", "nope"),
        ("// a\u2028b\r\nprocess P {\r\n\tmetric y [°C] = nope\r\n}\r\n", "unknown-name", "nope"),
        ("process P { paramter x }", "syntax", "paramter"),
        ("process P {\n  metric y\n\n", "syntax", "y"),
        ('process P { metric y from "Y\n}', "syntax", '"Y'),
        ("", "no-process", ""),
    ],
)
def test_the_right_words_are_underlined(editor, text, code, underlined):
    (shown,) = editor.open(text).faults(code)
    assert editor.split(shown.range)[1] == underlined


def test_quick_typing_publishes_nothing_outdated(editor):
    editor.open(MODEL).faults()
    for size in range(20, len(MODEL)):
        editor.change(MODEL[:size])
    editor.change(MODEL + "predict nope").faults("unknown-name")
    versions = [one.version for one in editor.published if one.uri == editor.uri]
    assert versions == sorted(versions)
    assert len(versions) < 20


def test_a_mended_data_file_clears_its_fault(editor):
    path = editor.folder / "mended.csv"
    path.write_text(CUTS.replace(",1100,", ",fast,"))
    editor.open(MODEL.replace("cuts.csv", path.name).replace("inputs speed", "inputs sp¦eed")).faults("text-in-number")
    assert "Text in place of a number in 1 cell" in editor.hover()
    path.write_text(CUTS)
    editor.faults()
    assert "Text in place" not in editor.hover()


def test_the_datas_faults_stay_while_it_is_checked_again_unless_their_line_was_edited(editor):
    text = MODEL.replace("Speed (rpm)", "Sped").replace("Energy (J)", "Enrgy")
    editor.open(text).faults("absent-column", "absent-column")
    editor.change("// more\n" + text.replace("Sped", "Speed (rpm)")).faults("absent-column")
    first = next(one for one in editor.published if (one.uri, one.version) == (editor.uri, 2))
    assert [editor.split(one.range)[1] for one in first.diagnostics] == ['from "Enrgy"']


def test_a_change_may_be_of_a_part_of_the_text(editor):
    editor.open("// a\u2028b\r\nprocess P { /* 😀 */ metric y = ¦1 }").faults()
    editor.version += 1
    change = types.TextDocumentContentChangePartial(types.Range(editor.cursor, editor.cursor), "nope + ")
    document = types.VersionedTextDocumentIdentifier(editor.version, editor.uri)
    editor.tell("textDocument/didChange", types.DidChangeTextDocumentParams(document, [change]))
    assert editor.faults("unknown-name")[0].range.start == editor.cursor


def test_no_database_is_opened(editor):
    """The database does not exist, so an attempt would show as a fault."""
    text = 'data "select * from cuts" { where data > 0 database env "PLANT_DB" }\n'
    editor.open(text + "process P { parameter data metric ¦y }\npredict y")
    assert "database" in editor.faults("data-not-checked")[0].message
    assert "database" in editor.hover()


def test_huge_data_is_left_to_the_command(editor):
    with (editor.folder / "huge.bin").open("wb") as file:
        file.write(b"\xff")
        file.truncate(501 * 10**6)
    assert "500 MB" in editor.open(MODEL.replace("cuts.csv", "huge.bin")).faults("data-not-checked")[0].message


def test_an_untitled_buffer_is_checked_without_its_data(editor):
    editor.open(MODEL + "predict ¦nope", "untitled:Untitled-1").faults("unknown-name", "data-not-checked")
    assert list(editor.items()) == ["energy"]


@pytest.mark.skipif(not Path(f"/proc/self/task/{os.getpid()}/children").exists(), reason="needs Linux's /proc")
def test_a_check_that_crashes_leaves_the_server_working(editor):
    faulty = MODEL.replace("Speed (rpm)", "Sped")
    editor.open(faulty).faults("absent-column")
    (worker,) = editor.workers()
    os.kill(worker, signal.SIGSTOP)
    editor.change(MODEL.replace("predict ", "predict ¦")).faults()
    assert "energy" in editor.items()
    os.kill(worker, signal.SIGKILL)
    assert "failed" in editor.faults("data-not-checked")[0].message
    editor.change(faulty).faults("absent-column")


@pytest.mark.parametrize(
    ("snippet", "labels"),
    [
        ("predict ¦", "energy"),
        ("predict energy using tr¦", "network linear trees gaussian bayes best latent"),
        ("predict energy { ¦ }", "inputs keep measured terms hidden trainer budget where data"),
        ("predict energy {\n inputs ¦\n}", "speed energy"),
        ("batches b { detector ¦", "combined limits pca forest forecast lstm"),
        ("classify energy from x { using ¦ }", "network linear trees best cnn"),
        ("flow ¦\nprocess Later {}", "Milling Later"),
        ("cycles c of ¦\nprocess Later { signal current metric broken = \n counter count }", "current count"),
        ("optimize { hold ¦", "speed"),
        ("process Broken { paramter x ??? }\npredict ¦", "energy"),
        ("process Unclosed { metric wear\npredict ¦", "energy wear"),
        ('predict energy { where column("Tool ""A""") in ("new", ¦', "new worn"),
        ('data lab "lab.csv" process P { metric y } predict y { data ¦ }', "lab"),
        ('data "cuts.csv" { decimal ¦ }', ", ."),
        ('data "cuts.csv" { join "lab.csv" on "Part" = "¦" }', "Piece Hardness"),
        ('data "cuts.csv" { join "lab.csv" on "Part" = "Piece" { separator ";" ignore ¦ } }', "Piece Hardness"),
        ('data "cuts.csv" {} data lab "lab.csv" { separator ";" time ¦ }', "Piece Hardness"),
        ("// predict ¦", ""),
    ],
)
def test_what_is_offered(editor, snippet, labels):
    offered = editor.open(snippet if snippet.startswith("data") else MODEL + snippet).items()
    extra = {
        label
        for label, item in offered.items()
        if item.kind in (types.CompletionItemKind.Function, types.CompletionItemKind.Constant)
    }
    extra |= {"not", "speed", "energy"} if "where" in snippet else set()
    assert [label for label in offered if label not in extra] == labels.split()


@pytest.mark.parametrize(
    ("typed", "label", "result"),
    [
        ("metric y from ¦", "Speed (rpm)", 'metric y from "Speed (rpm)"'),
        ("metric y from Sp¦", "Speed (rpm)", 'metric y from "Speed (rpm)"'),
        ('/* 😀 */ metric y from "¦" [J]', 'Tool "A"', '/* 😀 */ metric y from "Tool ""A""" [J]'),
        ("metric y from 'To¦o' [J]", 'Tool "A"', """metric y from 'Tool "A"' [J]"""),
        ('metric y = column("¦) == "x"', "Part", 'metric y = column("Part") == "x"'),
        ("metric y = 2 * sq¦", "sqrt", "metric y = 2 * sqrt"),
        ("metric y [mm/¦]", "mm/min", "metric y [mm/min]"),
        ("metric y [¦ from 2", "rpm", "metric y [rpm] from 2"),
        ("parameter ¦", "speed", 'parameter speed [rpm] from "Speed (rpm)"'),
        ("parameter ¦", "part", 'parameter part: category from "Part"'),
        ("parameter part in (¦)", "P3", 'parameter part in ("P3")'),
        ("par¦", "parameter", "parameter"),
    ],
)
def test_an_accepted_offer_is_written_right(editor, typed, label, result):
    around = 'data "cuts.csv"\r\nprocess P {{\r\n  {}\r\n  metric z\r\n}}'
    assert editor.open(around.format(typed)).accept(label) == around.format(result)


def test_paths_and_positions_are_offered(editor):
    assert editor.open('data "¦"').accept("old runs/") == 'data "old runs/"'
    assert editor.open('data "old runs/j¦').accept("june.csv") == 'data "old runs/june.csv"'
    assert (
        editor.open('data "old runs/june.csv" { order by ¦ }').accept("2") == 'data "old runs/june.csv" { order by 2 }'
    )


def test_a_closing_quote_or_a_division_opens_no_list(editor):
    assert editor.open(MODEL + 'data "cuts.csv"¦').items('"') == {}
    assert editor.open(MODEL + "process P { metric y = 1 /¦").items("/") == {}


def test_hover_tells_of_a_variables_column(editor):
    told = editor.open(MODEL.replace("predict energy", "predict en¦ergy")).hover()
    for fact in ('metric energy [J] from "Energy (J)"', "`cuts.csv`", "From 9 to 177 `J`", "3 gaps in 60 rows"):
        assert fact in told
    assert "6 levels: `P0` (10)" in editor.open(MODEL.replace('"Part"', '"Pa¦rt"')).hover()
    assert "5 columns, 60 rows" in editor.open(MODEL.replace("cuts", "cu¦ts")).hover()
    assert "A parameter can affect an outcome" in editor.open(MODEL.replace("parameter", "para¦meter")).hover()
    assert "group by <keys>\n```\n\nRows that are alike" in editor.open(MODEL.replace(" by", " b¦y")).hover()


def test_hover_tells_of_each_function(editor):
    assert sorted(FUNCTION_HELP) == FUNCTION_NAMES
    line = "process P { parameter hour = ho¦ur(time) }"
    assert FUNCTION_HELP["hour"][1] in editor.open(MODEL + line).hover()


def test_hover_and_completion_know_a_group_of_columns(editor):
    line = 'process P { signal many from each "Speed (rpm)" .. "Energy (J)", "n*" }'
    assert 'Speed (rpm), Tool "A", Energy (J), Note' in editor.open(MODEL + line.replace("many", "ma¦ny")).hover()
    offered = editor.open(MODEL + 'process P { signal many from each "Part" .. "¦').items()
    assert any("Note" in str(getattr(item, "label", item)) for item in offered)


def test_a_cell_in_a_hover_stays_text(editor):
    assert "`` [x](http://a.test) `b` ``" in editor.open(MODEL + 'process P { parameter n from "No¦te" }').hover()


def test_definitions_are_found_in_a_text_with_errors(editor):
    for use, declared in (
        ("inputs spe¦ed", "parameter "),
        ("} flow Mill¦ing -> Other", "process "),
        ("data l¦ab", "data "),
    ):
        (found,) = editor.open(f'data lab "lab.csv" oops\n{MODEL}predict energy {{ {use}').definitions()
        before, name, _ = editor.split(found.range)
        assert (found.uri, before.endswith(declared), name in use.replace("¦", "")) == (editor.uri, True, True)
    (found,) = editor.open('data "old runs/*¦.csv"').definitions()
    assert found.uri == (editor.folder / "old runs" / "june.csv").as_uri()


def test_a_new_name_reaches_its_uses_and_keeps_its_column(editor):
    text = 'data "cuts.csv" process P {{ energy part parameter {0}: category{1} metric y = {0} == "part" }} // part'
    assert editor.open(text.format("part", "").replace("= part", "= pa¦rt")).renamed("lot") == text.format(
        "lot", ' from "Part"'
    )
    for name, said in (("energy", "is taken"), ("a b", "not a name")):
        with pytest.raises(JsonRpcException, match=said):
            editor.open(MODEL.replace("inputs speed", "inputs sp¦eed")).renamed(name)


def test_references_and_symbols(editor):
    editor.open(MODEL.replace("metric energy", "energy Mains metric ene¦rgy"))
    params = types.ReferenceParams(types.ReferenceContext(True), editor.document, editor.cursor)
    assert [one.range.start.line for one in editor.ask("textDocument/references", params)] == [3, 5]

    def tree(symbols):
        return [(one.name, tree(one.children)) if one.children else one.name for one in symbols]

    found = editor.ask("textDocument/documentSymbol", types.DocumentSymbolParams(editor.document))
    assert tree(found) == ["cuts.csv", ("Milling", [("Mill", ["speed"]), "Mains", "energy"]), "energy"]
