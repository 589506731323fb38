"""Results of format 1 hold training rows in files that leave. Here these are cut out, or else owned up to."""

import re

import orjson
from lxml import etree

from mm2nn.formats.pmml.markup import parse
from mm2nn.results.summary import Summary, TrainingInput

CHART_LEFT_OUT = '<p class="note">A chart of the training data is left out. The report in the result folder has it.</p>'
SLIDERS_LEFT_OUT = (
    '<p class="note">The sliders are left out, since this report keeps training rows for them. '
    "The report in the result folder has them, and so does the model's page in the service.</p>"
)
RANGES_ONLY = "ranges_only"  # marks a profile that can no longer tell an unusual combination of inputs
CAPTIONS_OF_ROWS = ("The first cycles, as recorded.", "Each sensor&#39;s mean, with the", "From batch to batch.")
FIGURE = re.compile(r"<figure>.*?</figure>", re.DOTALL)
FORECASTS = re.compile(r"<h2>Forecasts</h2>.*?<h2", re.DOTALL)
SLIDERS = re.compile(r'<section id="profiler">.*?</section>', re.DOTALL)
SCRIPT = re.compile(r"<script\b.*?</script>", re.DOTALL)


def strip_verification(document: bytes) -> bytes:
    """The verification rows of a PMML document were training rows."""
    if b"<BayesianNetworkModel" in document:  # it has none, and the reader would refuse it
        return document
    root = parse(document, "the model")
    etree.strip_elements(root, "{*}ModelVerification")
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8") + b"\n"


def strip_profile(content: bytes, summary: Summary) -> bytes:
    """profiler.json had the rows' inputs as its `support`, and its sliders started at one of the rows."""
    profile = orjson.loads(content)
    if "support" not in profile:
        return content
    del profile["support"]
    profile[RANGES_ONLY] = True
    for slider in profile["inputs"]:
        if "levels" in slider:
            slider["start"] = slider["levels"][0]
            continue
        low, high = slider["low"], slider["high"]
        middle = summary.training_inputs.get(slider["label"], TrainingInput()).middle((low + high) / 2)
        slider["start"] = min(max(round(middle) if slider["whole"] else float(f"{middle:.4g}"), low), high)
    return orjson.dumps(profile)


def strip_report(page: str) -> str:
    """A report embedded profiler.json, and only the captions tell which of its charts draw rows."""

    def screened(figure: re.Match[str]) -> str:
        return CHART_LEFT_OUT if any(f"<figcaption>{one}" in figure[0] for one in CAPTIONS_OF_ROWS) else figure[0]

    page = FIGURE.sub(screened, FORECASTS.sub(lambda part: FIGURE.sub(CHART_LEFT_OUT, part[0]), page))
    return SCRIPT.sub("", SLIDERS.sub(SLIDERS_LEFT_OUT, page)) if ',"support":' in page else page


def holds_windows(summary: Summary, name: str) -> bool:
    """Whether this file has the features of single training windows, by which drift was told."""
    return name == "classifier.json" and "prototypes" not in summary.model_fields_set


def disclose_rows(summary: Summary) -> str:
    """What a model holds of its training rows though its build did not say so, as a sentence; else empty."""
    if any(holds_windows(summary, name) for name in summary.files):
        return "This model holds the features of training windows. Build it again, and it will hold only their means."
    stored = summary.to_json() if summary.format_version == 1 else {}
    if stored.get("inducing_points") or any(result["family"] == "gaussian" for result in stored.get("quality", ())):
        return "This model is a Gaussian process, so its files hold the inputs of training rows."
    return ""
