"""A form for each statement and setting that the meta-model describes, and their places in the editor's toolbox."""

from mm2nn.analyses.registry import analyses
from mm2nn.editing.form import Form
from mm2nn.language.grammar import held_by
from mm2nn.language.settings import syntax_by_rule

FORM_OF_RULE = {rule: Form(syntax) for rule, syntax in syntax_by_rule().items()}
FORMS = {form.type: form for form in FORM_OF_RULE.values()}
ROOT = "model"


def _with_contents(rule: str) -> list[str]:
    return [rule, *(inner for held in held_by(rule) for inner in _with_contents(held))]


_FILES = [*_with_contents("Join"), "Database"]
_CATEGORIES = {
    "Data": [rule for rule in _with_contents("Data") if rule not in _FILES],
    "Files and joins": _FILES,
    "Process": ["Process", "Part", "Flow"],
    "Variables": _with_contents("Variable"),
    "Machines": [*_with_contents("Machine"), "Capability"],
    **{rule: _with_contents(rule) for rule in held_by("Model") if rule.lower() in analyses()},
}
CATEGORIES = {name: [FORM_OF_RULE[rule] for rule in rules] for name, rules in _CATEGORIES.items()}
