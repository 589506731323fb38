"""The lists that the catalogue's fields offer: the model's own names, fixed words, and files."""

import os
from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from mm2nn.analyses.batches.runtime.detectors import DETECTORS
from mm2nn.analyses.classify.learners import BALANCERS, LEARNERS
from mm2nn.analyses.predict.statement import TRAINERS
from mm2nn.data.files import natural_key
from mm2nn.data.reader import CHOICES
from mm2nn.editing.catalogue import FORMS
from mm2nn.editing.scanner import VARIABLE_WORDS
from mm2nn.knowledge.capabilities import ontology
from mm2nn.knowledge.vocabulary import term
from mm2nn.language.statement import FAMILIES

MOST_ENTRIES = 2_000
NO_DATA = (".mfg", ".owl", ".py", ".md", ".html", ".png", ".jpg", ".pdf", ".xmi", ".pmml", ".pfa")
UNITS = (
    "mm µm m in mm² m² mm³ m³ l ml g kg t s ms min h d °C °F K bar mbar Pa kPa MPa psi N/mm² N kN Nm rpm Hz kHz "
    "mm/min mm/rev mm/s m/min m/s m/s² l/min m³/h kg/h g/cm³ W kW J kJ Wh kWh V mV A % ppm deg rad pcs"
)

OFFERED = {  # the name of its list, by the rule and attribute of a field or of what stands inside one
    **{f"{form.rule}.{field}": name for form in reversed(FORMS.values()) for field, name in form.offers.items()},
    **dict.fromkeys(["Column.heading", "Column.position", "From.position", "Equal.left", "Equal.right"], "column"),
    "Term.atom": "variable",
    "Held.variable": "parameter",
}
DECLARED: dict[str, tuple[str, ...]] = {  # with the words that declare what fits
    **{word: (word,) for word in ("metric", "parameter", "process", "data", "capability")},
    "signal": ("signal", "counter"),
    "input": ("parameter", "metric"),
    "variable": VARIABLE_WORDS,
}


@cache
def fixed() -> dict[str, Sequence[str]]:
    """A list that depends on the statement around it has that statement's word before its name."""
    typed = (one for one in ontology() if (one.predicate, one.object) == (term("rdf:type"), term("mm:Capability")))
    return {
        "unit": UNITS.split(),
        "time unit": ["ms", "s", "min", "h"],
        "family": list(FAMILIES),
        "batches learner": [family for family in FAMILIES if family != "bayes"],
        "classify learner": list(LEARNERS),
        "trainer": TRAINERS,
        "detector": list(DETECTORS),
        "balancer": list(BALANCERS),
        "separator": [",", ";", "|", "tab", "space"],
        "capability": [str(one.subject).strip("<>").rpartition(":")[2] for one in typed],
        **CHOICES,
    }


def entries(folder: Path) -> list[str]:
    """The files that may hold data, and then the folders, each of these with a slash at its end."""
    try:
        with os.scandir(folder) as found:
            names = [entry.name + "/" * entry.is_dir() for entry in islice(found, MOST_ENTRIES)]
    except (OSError, ValueError):
        return []
    shown = [name for name in names if name.isprintable() and not name.startswith((".", "~$", "__"))]
    fitting = [name for name in shown if not name.lower().endswith(NO_DATA)]
    return sorted(fitting, key=lambda name: (name.endswith("/"), natural_key(name)))
