"""A proposal as the text of a model, with one line for columns that look alike."""

import os
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from mm2nn.common.errors import InputError
from mm2nn.common.text import amount, counted, listed, literal, printable
from mm2nn.data.errors import quoted
from mm2nn.data.sources import is_query_file
from mm2nn.drafting.column import Column
from mm2nn.drafting.names import name_group
from mm2nn.drafting.proposal import SIGNALS, Curve, Proposal, Setting
from mm2nn.drafting.survey import Join, Survey
from mm2nn.language.column_groups import spanned
from mm2nn.language.headings import as_range, one_line
from mm2nn.language.model import is_number
from mm2nn.reporting.rendering import render

WIDEST_DECLARATION, WIDEST_COMMENT = 72, 112
MOST_LEVELS_SHOWN = 4
FEWEST_ALIKE, FEWEST_UNNAMED = 5, 13
NOT_NEEDED = "this analysis has no use for it"
_OF_READING = {
    ("durations", "mm:ss"): 'Check: 01:30 is taken for minutes and seconds. Else write "hh:mm".',
    ("censored", "half"): (
        'A value such as <0.002 is read as half its limit. The other choices are "limit", "zero" and "missing".'
    ),
    ("encoding", "windows-1252"): (
        "The file is not Unicode, so this code page is assumed. If letters look wrong, draft again with `--encoding`."
    ),
}


@dataclass(frozen=True)
class _Line:
    """What is to be said of a column, besides its name and its source. Look-alikes that agree in it share a line."""

    word: str
    type: str  # the unit, or that it is a category
    missing: tuple[str, ...]
    left_out: str
    remarks: tuple[str, ...]
    is_joined: bool
    equipment: str


def write_draft(survey: Survey, proposal: Proposal, others: Sequence[str], folder: Path) -> str:
    """`others` names what else `--for` could draft. The paths are relative to `folder`."""
    samples = {column for curve in proposal.curves for column in curve.columns}
    lines = {column: _line(column, proposal) for column in survey.columns if column not in samples}
    names = {column.name for column in survey.columns} | {curve.name for curve in proposal.curves}
    declared = [("inputs", *_of_curve(curve)) for curve in proposal.curves]
    signals = [curve.name for curve in proposal.curves]
    for columns in _alike(lines, proposal):
        line = lines[columns[0]]
        name = columns[0].name if len(columns) == 1 else name_group(columns[0], names)
        signals += [name] * (line.word == "signal" and not line.left_out)
        source = _source(columns, survey)
        text = f"{'// ' * bool(line.left_out)}{line.word} {name}{line.type}{source}{_markers(line.missing)}"
        section = "left out" if line.left_out else "metrics" if line.word == "metric" else "inputs"
        declared.append((f"equipment {line.equipment}" if line.equipment else section, text, _comment(columns, line)))
    width = max((len(text) for _, text, _ in declared if len(text) <= WIDEST_DECLARATION), default=0)
    sections = defaultdict[str, list[str]](list, {"inputs": [], "metrics": [], "left out": []})
    for section, text, comment in declared:
        sections[section].append(f"{text:{width}}  // {comment}")
    sections["metrics"] += [f"// {printable(line)}" for line in proposal.offers]
    also = f"With `--for`, init can also draft {listed(others, 'or')}." if others else ""
    return render(
        "draft.mfg",
        survey=survey,
        why=[*_wrapped(proposal.why), *_wrapped(also), *_wrapped(_apart(survey.apart))],
        path=_path(survey, folder),
        settings=[line for one in _settings(survey, proposal, folder) for line in _setting_lines(one)],
        sections=sections,
        advice=_wrapped(proposal.advice),
        statement=proposal.statement.replace(SIGNALS, ", ".join(signals)),
    )


def _apart(names: Sequence[str]) -> str:
    why = "since one model reads only channels of one length and rate. To draft from one, name it with `--metric`."
    return f"Check: this leaves out {listed(map(quoted, names), most=8)}, {why}" if names else ""


def _wrapped(comment: str) -> list[str]:
    return [f"// {line}" for line in textwrap.wrap(one_line(comment), WIDEST_COMMENT, break_on_hyphens=False)]


def _path(survey: Survey, folder: Path) -> str:
    if "database" in survey.reading and not is_query_file(survey.pattern):
        if "\n" in survey.pattern.strip():
            raise InputError("a model holds a query of one line; put a longer one in a .sql file, and name that")
        return literal(survey.pattern.strip())
    path = Path(survey.pattern)
    return literal(Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix())


def _reading(survey: Survey) -> list[Setting]:
    def text(name: str, value: str) -> str:
        return f"header row {value}" if name == "header" else f"{name}{' env' * (name == 'database')} {literal(value)}"

    return [Setting(text(*setting), _OF_READING.get(setting, "")) for setting in survey.reading.items()]


def _settings(survey: Survey, proposal: Proposal, folder: Path) -> list[Setting]:
    settings = [*_reading(survey), *proposal.settings]
    if join := survey.join:
        own = [setting.text for setting in _reading(join.other)]
        own += [f"ignore {', '.join(column.written for column in join.ignored)}"] * bool(join.ignored)
        braces = f" {{ {'  '.join(own)} }}" * bool(own)
        is_batch = any(one.text.startswith("batch ") and list(join.keys) == one.columns for one in proposal.settings)
        keep, remark = _keep(join, is_batch)
        settings.append(
            Setting(f"join {_path(join.other, folder)} on {join.on}{keep}{braces}", f"{join.remark} {remark}")
        )
    return settings


def _keep(join: Join, is_batch: bool) -> tuple[str, str]:
    """The rows of a batch share their key as a matter of course."""
    in_first, in_second = join.has_repeats
    if not in_second and (is_batch or not in_first):
        return "", ""
    if join.keep == "all" and not is_batch:
        return " keep all", "Check: keys repeat in both files, so every pair of their rows is used." * in_second
    keep = "first" if is_batch else join.keep
    return f" keep {keep}", f"Check: some keys come more than once, and only the {keep} row of each is used."


def _setting_lines(setting: Setting) -> list[str]:
    if setting.doubt and setting.in_force:
        raise setting.doubt
    return [*_wrapped(setting.comment), f"{'' if setting.in_force else '// '}{setting.text}"]


def _line(column: Column, proposal: Proposal) -> _Line:
    reader = next((one.text.split()[0] for one in proposal.settings if column in one.columns), "")
    reason = f"gives the {reader}" if reader else proposal.left_out.get(column) or column.left_out or NOT_NEEDED
    left_out, word = "" if column in proposal.roles else reason, proposal.roles.get(column, "parameter")
    is_reading = column.kind == "number" and not (reader or column.left_out or column.is_joined or column.is_in_path)
    if left_out and is_reading and "signal" in proposal.roles.values():
        word = "signal"
    is_category = column.kind == "category" or column in proposal.categories
    type_ = ": category" if is_category else f" [{column.unit}]" * bool(column.unit)
    if column in proposal.factors:
        type_ += f" {as_range(column.filled)}"
    remarks = () if left_out else (*column.remarks, *filter(None, [proposal.remarks.get(column)]))
    return _Line(
        word,
        "" if word == "state" else type_,
        column.missing,
        left_out,
        remarks,
        column.is_joined,
        proposal.equipment.get(column, ""),
    )


def _alike(lines: Mapping[Column, _Line], proposal: Proposal) -> list[list[Column]]:
    """The columns of each line. One that the statement names needs a line of its own."""
    families, named = defaultdict(list), set(proposal.statement.replace(",", " ").split())
    for column, line in lines.items():
        is_single = column.name in named or column.is_in_path or (column.by_position and column.heading)
        families[column if is_single else (column.stem, line)].append(column)
    found = []
    for family in families.values():
        is_many = len(family) >= (FEWEST_ALIKE if family[0].stem.strip("*") else FEWEST_UNNAMED)
        found += [family] if is_many else [[column] for column in family]
    return sorted(found, key=lambda columns: (columns[0].is_joined, columns[0].position))


def _source(columns: Sequence[Column], survey: Survey) -> str:
    """A pattern, where nothing else fits it but the metric; else ranges."""
    first = columns[0]
    if len(columns) == 1:
        return f" from {first.written}" * (first.source != first.name)
    fitting = {survey.columns[at] for at in spanned(first.stem, None, [one.heading for one in survey.columns])}
    others = fitting - set(columns)
    if first.stem.strip("*") and fitting >= set(columns) and all(one is survey.metric for one in others):
        return f" from each {literal(first.stem)}"
    runs = [[one for _, one in run] for _, run in groupby(enumerate(columns), lambda pair: pair[1].position - pair[0])]
    return " from each " + ", ".join(run[0].written + f" .. {run[-1].written}" * (len(run) > 1) for run in runs)


def _markers(markers: Sequence[str]) -> str:
    return f" missing {', '.join(one if is_number(one) else literal(one) for one in markers)}" * bool(markers)


def _of_curve(curve: Curve) -> tuple[str, str]:
    first, last = curve.columns[0], curve.columns[-1]
    markers = list(dict.fromkeys(marker for column in curve.columns for marker in column.missing))
    unit = f" [{first.unit}]" * bool(first.unit)
    text = f"signal {curve.name}{unit} from {first.position} .. {last.position}{_markers(markers)}"
    return text, f"a curve of {len(curve.columns):,} samples in each row; {_range(curve.columns)}"


def _comment(columns: Sequence[Column], line: _Line) -> str:
    first = columns[0]
    which = [quoted(first.heading)] if first.by_position and first.heading else []
    which += [counted(len(columns), "column")] * (len(columns) > 1)
    if line.left_out:
        return one_line("; ".join([*which, line.left_out]))
    gaps = 0 if line.is_joined else sum(len(column.values) - len(column.filled) for column in columns)
    contents = _levels(first) if line.type.startswith(": category") or line.word == "state" else _range(columns)
    return one_line("; ".join([*which, contents, *[f"{gaps:,} empty"] * bool(gaps), *line.remarks]))


def _range(columns: Sequence[Column]) -> str:
    ends = [end for column in columns if len(column.filled) for end in (column.filled.min(), column.filled.max())]
    return f"{amount(min(ends), digits=6)} to {amount(max(ends), digits=6)}" if ends else "no values"


def _levels(column: Column) -> str:
    commonest = column.filled.value_counts().index[: min(column.distinct, MOST_LEVELS_SHOWN)]
    shown = ", ".join(quoted(level)[1:-1] if isinstance(level, str) else f"{level:.15g}" for level in commonest)
    return shown + (f" and {column.distinct - len(commonest):,} more" if column.distinct > len(commonest) else "")
