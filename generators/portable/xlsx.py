"""A workbook of live formulas, with a column for each case. Users' texts stand in cells, never in a formula."""

import re
from collections.abc import Iterable
from functools import partial
from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.writer.excel import ExcelWriter

from mm2nn.common.errors import InputError
from mm2nn.data.cells.numbers import GAP_WORDS
from mm2nn.generators.portable.graph import Node
from mm2nn.generators.portable.listing import Input, Listing, Output
from mm2nn.generators.portable.spelling import Speller
from mm2nn.ir.columns import level_key
from mm2nn.ir.functions import spellings
from mm2nn.ir.predictor import STATUS

CASES = 3
FIRST_CASE, FIRST_INPUT = 4, 5  # a column and a row
CASE = "§"  # in a formula, the letter of its case's column
LONGEST_FORMULA, MOST_TERMS, MOST_COLUMNS, DEEPEST = 8192, 255, 16384, 64  # Excel's limits
FORMS = {
    **spellings("xlsx"),
    "true": "TRUE",
    "false": "FALSE",
}
_font = partial(Font, name="Calibri", size=11)
ACTIVATIONS = {
    "identity": "{}",
    "tanh": "TANH({})",
    "logistic": "0.5 + 0.5 * TANH(0.5 * ({}))",
    "rectifier": "MAX({}, 0)",
}


def render(listing: Listing, cases: int = CASES) -> bytes:
    """The model as a workbook. Raises InputError if it is past Excel's limits."""
    if any(node.op in ("and", "or") and len(node.arguments) > MOST_TERMS for node in listing.nodes):
        raise _too_large()
    content = BytesIO()
    _InMemory(_Book(listing, cases).book, ZipFile(content, "w", ZIP_DEFLATED)).save()
    return content.getvalue()


class _InMemory(ExcelWriter):  # type: ignore[misc]
    """openpyxl passes each sheet through a temporary file, where a full disk gives errors that can't be caught."""

    def write_worksheet(self, sheet: Any) -> None:
        writer = WorksheetWriter(sheet, BytesIO())
        writer.write()
        sheet._drawing, sheet._rels = None, writer._rels
        self._archive.writestr(sheet.path[1:], writer.read())
        self.manifest.append(sheet)


def _too_large() -> InputError:
    return InputError("this model has more inputs, levels, weights or branches than a workbook takes; export to python")


def _put(sheet: Any, row: int, column: int, value: str | float, **style: Any) -> Any:
    """A constant. A text stays one, whatever it looks like."""
    cell = sheet.cell(
        row, column, re.sub("_(?=x[0-9a-fA-F]{4}_)", "_x005F_", value) if isinstance(value, str) else value
    )
    if isinstance(value, str):
        cell.data_type, cell.number_format = "s", "@"
    for name, each in style.items():
        setattr(cell, name, each)
    return cell


class _Book:
    def __init__(self, listing: Listing, cases: int) -> None:
        self.listing, self.book = listing, Workbook()
        self.book.remove(self.book.worksheets[0])
        self.front, self.steps, self.tables = map(self.book.create_sheet, ("Predict", "Steps", "Tables"))
        self.columns = range(FIRST_CASE, FIRST_CASE + cases)
        self.last_step = self.last_table = 0
        self.cells: dict[Node, str] = {}
        self.first_rows: dict[Node, int] = {}
        self.spell = Speller(listing, FORMS, self.cells, lambda number: repr(number).upper())
        self.refusal = ""  # the cell that names a text where a number belongs
        self.lay_out()
        readings = {
            name: self.input(row, given) for row, (name, given) in enumerate(listing.inputs.items(), FIRST_INPUT)
        }
        for node in listing.nodes:
            self.place(node, readings)
        for row, output in enumerate(listing.outputs, FIRST_INPUT + len(listing.inputs) + 2):
            self.output(row, output)

    def lay_out(self) -> None:
        listing, front = self.listing, self.front
        front.sheet_view.showGridLines = False
        front.sheet_properties.pageSetUpPr.fitToPage, front.page_setup.orientation = True, "landscape"
        _put(front, 1, 1, f"Prediction of {listing.metric.name}", font=_font(bold=True, size=16))
        _put(front, 2, 1, "Type settings into the yellow cells. Trust a prediction less if its status is not ok.")
        cases = [f"Case {number}" for number, _ in enumerate(self.columns, 1)]
        results = FIRST_INPUT + len(listing.inputs) + 1
        for row, headings in (
            (FIRST_INPUT - 1, ["Input", "Unit", "Seen in training"]),
            (results, ["Result", "Unit", ""]),
        ):
            for column, heading in enumerate([*headings, *cases], 1):
                cell = _put(front, row, column, heading, font=_font(bold=True, color="FFFFFF"))
                cell.fill = PatternFill("solid", fgColor="1F4E79")
                cell.alignment = Alignment(horizontal="right" if column >= FIRST_CASE else "left")
        _put(front, results + len(listing.outputs) + 2, 1, f"{listing.origin}.", font=_font(color="666666"))
        for column, width in enumerate([30, 10, 28, *[26] * len(cases)], 1):
            front.column_dimensions[get_column_letter(column)].width = width
        self.steps.column_dimensions["A"].width = 40
        self.steps.column_dimensions.group("B", "C", hidden=True)

    def fill(self, sheet: Any, row: int, formula: str) -> list[Any]:
        if len(formula) >= LONGEST_FORMULA:
            raise _too_large()
        return [sheet.cell(row, at, "=" + formula.replace(CASE, get_column_letter(at))) for at in self.columns]

    def step(self, name: str, formula: str) -> str:
        self.last_step += 1
        _put(self.steps, self.last_step, 1, name)
        self.fill(self.steps, self.last_step, formula)
        return f"{CASE}{self.last_step}"

    def table(self, heading: str, values: Iterable[str | float], skip: int = 0) -> str:
        """Writes a column of constants, and returns the range of all but the first `skip`."""
        self.last_table += 1
        if self.last_table > MOST_COLUMNS:
            raise _too_large()
        letter, cells = get_column_letter(self.last_table), [heading, *values]
        self.tables.column_dimensions[letter].width = 20
        for row, value in enumerate(cells, 1):
            _put(self.tables, row, self.last_table, value)
        return f"Tables!${letter}${2 + skip}" + (f":${letter}${len(cells)}" if len(cells) > 2 + skip else "")

    def input(self, row: int, given: Input) -> str:
        """The cell with the number as typed, or with the level's code."""
        field, typed = given.field, f"Predict!{CASE}{row}"
        for column, text in enumerate([field.column, field.unit, given.range or ", ".join(given.spellings)], 1):
            _put(self.front, row, column, text, alignment=Alignment(wrap_text=True, vertical="top"))
        yellow, edge = PatternFill("solid", fgColor="FFF8D6"), Side("thin", color="BBBBBB")
        style = {"fill": yellow, "border": Border(edge, edge, edge, edge), "alignment": Alignment(horizontal="right")}
        cells = [_put(self.front, row, column, given.example, **style) for column in self.columns]
        text = self.trim(field.name, typed)
        if given.is_number:
            gaps = self.table(f"{field.name}: gaps", dict.fromkeys([*GAP_WORDS[1:], *map(level_key, field.missing)]))
            fine = f'OR(ISNUMBER({typed}), {text} = "", SUMPRODUCT(EXACT(LOWER({text}), {gaps}) * 1) > 0)'
            reason = f'{self.table("name", [field.name])} & " is """ & {text} & """, not a number"'
            before = self.refusal or '""'
            self.refusal = self.step("refusal", f'{before} & IF({fine}, "", IF({before} = "", "", "; ") & {reason})')
            return typed
        if given.levels:
            choices = DataValidation("list", formula1=self.table(f"{field.name}: levels", given.spellings))
            self.front.add_data_validation(choices)
            choices.add(f"{cells[0].coordinate}:{cells[-1].coordinate}")
        # Spreadsheets differ from Python in the small forms of two letters.
        folded = (level.replace("ς", "σ") for level in given.codes)
        keys, codes = self.table(f"{field.name}: keys", folded), self.table("codes", given.codes.values())
        key = f'SUBSTITUTE(LOWER(SUBSTITUTE({text}, "İ", "i\u0307")), "ς", "σ")'
        lookup = f"SUMPRODUCT(EXACT({key}, {keys}) * ({codes} + 1)) - 1"
        return self.step(f"{field.name}: code", f'IF({text} = "", 0, {lookup})')

    def trim(self, name: str, typed: str) -> str:
        """TRIM would also close up the spaces within a level, so it only finds the first and the last letter."""
        text = self.step(f"{name}: as typed", f'IF(ISERROR({typed}), "", {typed} & "")')
        plain = self.step(f"{name}: plain spaces", f'SUBSTITUTE(SUBSTITUTE({text}, "\u00a0", " "), CHAR(9), " ")')
        first, last = f"FIND(LEFT(TRIM({plain})), {plain})", f"RIGHT(TRIM({plain}))"
        count = f'LEN({plain}) - LEN(SUBSTITUTE({plain}, {last}, ""))'
        end = f"FIND(CHAR(9), SUBSTITUTE({plain}, {last}, CHAR(9), {count}))"
        return self.step(f"{name}: trimmed", f'IF(TRIM({plain}) = "", "", MID(LEFT({text}, {end}), {first}, 32767))')

    def place(self, node: Node, readings: dict[str, str]) -> None:
        name = self.listing.names.get(node, "")
        if node.op in ("raw", "present"):
            typed = readings[node.detail]
            self.cells[node] = f"ISNUMBER({typed})" if node.is_truth else f"IF(ISNUMBER({typed}), {typed}, 0)"
        elif node.op == "is":
            self.cells[node] = f"({readings[node.detail[0]]} = {self.listing.code(node)[1]})"
        elif node.op == "item":
            self.cells[node] = f"{CASE}{self.first_rows[node.arguments[0]] + node.detail}"
        elif node.op == "trees":
            first, trees = self.last_step + 1, list(self.trees(node))
            for place, formula in enumerate(trees, 1):
                self.step(f"{name}: tree {place}", formula)
            self.step(name, f"SUM({CASE}{first}:{CASE}{self.last_step})")
            self.first_rows[node] = self.last_step
        elif node.size:
            self.first_rows[node] = self.last_step + 1
            for place, formula in enumerate(self.vector(node, name), 1):
                self.step(f"{name} [{place}]", formula)
        elif name:
            self.cells[node] = self.step(name, self.spell.definition(node))

    def trees(self, node: Node) -> Iterable[str]:
        """Each as nested IFs. A leaf names the first row of the next tree."""
        rows, first, start = list(node.rows), self.first_rows[node.arguments[0]], 0

        def branch(at: int, depth: int) -> str:
            nonlocal start
            feature, amount, left, right = rows[at]
            if depth > DEEPEST:
                raise _too_large()
            if feature < 0:
                start = int(left)
                return repr(amount).upper()
            sides = ", ".join(branch(int(side), depth + 1) for side in (left, right))
            return f"IF({CASE}{first + int(feature)} <= {repr(amount).upper()}, {sides})"

        while start < len(rows):
            yield branch(start, 0)

    def vector(self, node: Node, name: str) -> Iterable[str]:
        if node.op == "vector":
            yield from map(self.spell, node.arguments)
        for place, row in enumerate(node.rows, 1):
            first = self.first_rows[node.arguments[0]]
            features = f"{CASE}{first}:{CASE}{first + node.arguments[0].size - 1}"
            if node.op == "rbf":
                yield f"EXP(-MIN(SUMXMY2({features}, {self.table(f'{name} [{place}]', row)}), 80))"
            else:
                weights = self.table(f"{name} [{place}]", row, skip=1)
                bias = f"Tables!${get_column_letter(self.last_table)}$2"
                yield ACTIVATIONS[node.detail].format(f"{bias} + SUMPRODUCT({features}, {weights})")

    def output(self, row: int, output: Output) -> None:
        value, metric = self.spell(output.number) if output.number else '""', self.listing.metric
        for holds, phrase in output.phrases:
            addition = f'IF({self.spell(holds)}, " " & {self.table(output.name, [phrase])}, "")'
            value = self.step(f"{output.name} so far", f"{value} & {addition}")
        value = f'IF({self.spell(output.known)}, {value if output.number else f"MID({value}, 2, 32767)"}, "")'
        if self.refusal:
            instead = self.refusal if output.name == STATUS else '""'
            value = f'IF({self.refusal} = "", {value}, {instead})'
        font, top = _font(bold=output.name == metric.predicted), Alignment(vertical="top")
        _put(self.front, row, 1, output.name, font=font, alignment=top)
        _put(
            self.front, row, 2, metric.unit if output.name in (metric.predicted, *metric.bounds) else "", alignment=top
        )
        for cell in self.fill(self.front, row, f"Steps!{self.step(output.name, value)}"):
            cell.font, cell.alignment = font, Alignment(horizontal="right", vertical="top", wrap_text=True)
            cell.number_format = "0.0%" if output.name in metric.probabilities else "General"
        if output.joins:
            self.front.row_dimensions[row].height = 120
