"""Takes the manual's pictures of reports anew: `python scripts/pictures.py`. It needs the extra `dev`, and Chromium.

It runs the commands of docs/jobs.md on a copy of the samples, so that each picture is what its section gives.
"""

import io
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page, sync_playwright

ROOT = Path(__file__).parents[1]
PROGRAMS = {"python": sys.executable, "mm2nn": Path(sys.executable).with_name("mm2nn")}
WIDTH, MARGIN, COLOURS = 1000, 12, 128
REPORTS = {  # the report, the element at which the picture starts, and the first that it leaves out
    "report": ("out/energy/report.html", "header", "h2:text('What if')"),
    "experiment": ("out/strength/report.html", "h2:text('The effects')", "h3:text('Interactions')"),
    "soft-sensor": ("out/butane/report.html", "h3:text('Over time')", "h2:text('What if')"),
    "scrap": ("out/defect/report.html", "h2:text('How good it is')", "h2:text('What if')"),
    "odd-batch": ("out/review/report.html", "h2:text('Anomalous batches')", "h3 >> nth=4"),
    "energy-saving": ("out/saving.html", "h1", "table"),
}


def build_samples(folder: Path) -> None:
    """Runs the README's build, and each command of the jobs that ends by itself."""
    shutil.copytree(ROOT / "samples", folder / "samples")
    jobs = (ROOT / "docs/jobs.md").read_text(encoding="utf-8")
    lines = re.findall(r"(?m)^(?:python|mm2nn (?:build|compare|monitor|optimize|score)) \S*/.*", jobs)
    for line in ["mm2nn build samples/milling/model.mfg -o out", *lines]:
        program, *arguments = shlex.split(line, comments=True)
        subprocess.run([PROGRAMS[program], *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    """The address of a service for these results."""
    with subprocess.Popen([PROGRAMS["mm2nn"], "serve", folder, "--port", "0"], stderr=subprocess.PIPE) as service:
        try:
            yield next(found[0].decode() for line in service.stderr if (found := re.search(rb"http://\S+", line)))
        finally:
            service.terminate()


def save(page: Page, name: str, start: str, end: str) -> None:
    """Writes a stretch of the page as a PNG with few colours, which keeps it small."""
    height_of = "one => one.getBoundingClientRect().top + scrollY"
    top, bottom = page.locator(start).first.evaluate(height_of) - MARGIN, page.locator(end).first.evaluate(height_of)
    shot = page.screenshot(full_page=True, clip={"x": 0, "y": top, "width": WIDTH, "height": bottom - top})
    picture = Image.open(io.BytesIO(shot)).convert("RGB")
    picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        ROOT / f"docs/images/{name}.png", optimize=True
    )


def take_pictures(folder: Path) -> None:
    """Of the results that `build_samples` left in this folder."""
    with sync_playwright() as playwright, serving(folder / "out") as address:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": WIDTH, "height": 800})
        for name, (report, start, end) in REPORTS.items():
            page.goto((folder / report).as_uri())
            save(page, name, start, end)
        page.goto(f"{address}/results/cycle/")
        page.set_input_files("[type=file]", folder / "samples/engraver/faulty.csv")
        page.get_by_role("button", name="Score", exact=True).click()
        save(page, "line", ".outcome .verdict", ".outcome dt >> nth=4")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        build_samples(Path(scratch))
        take_pictures(Path(scratch))
