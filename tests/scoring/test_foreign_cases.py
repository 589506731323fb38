"""Documents that other tools wrote, against the results of those tools."""

import numpy as np
import pandas as pd

import mm2nn


def differences(scores, expected):
    found, wanted = scores.filter(regex="^predicted_").iloc[:, 0], expected["prediction"]
    if found.dtype.kind == "f":
        yield from ["prediction"] * (not np.allclose(found, wanted.astype(float), 1e-6, 1e-6, equal_nan=True))
    elif found.fillna("").tolist() != wanted.fillna("").tolist():
        yield "prediction"
    for name in expected.filter(like="probability("):
        if not np.allclose(scores[f"probability_{name[12:-1]}"], expected[name].astype(float), 0, 1e-6):
            yield name


def test_every_case_matches_as_a_file_a_frame_and_records(shared):
    cases, wrong = sorted((shared / "pmml" / "cases").iterdir()), []
    for case in cases:
        try:
            model = mm2nn.load(case / "model.pmml")
        except mm2nn.InputError as error:
            wrong.append(str(error))
            continue
        frame, expected = pd.read_csv(case / "input.csv"), pd.read_csv(case / "expected.csv", dtype=str)
        ways = {
            "file": pd.concat(model.score(case / "input.csv")),
            "frame": model.predict(frame),
            "records": pd.DataFrame([model.predict_row(row) for row in frame[:20].to_dict("records")]),
        }
        for way, scores in ways.items():
            statuses = set(scores["status"])
            wrong += [(case.name, way, name, statuses) for name in differences(scores, expected[: len(scores)])]
    assert len(cases) >= 27
    assert not wrong, "\n".join(map(str, wrong))
