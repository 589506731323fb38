import pandas as pd
import pytest

import mm2nn
from mm2nn import metamodels
from mm2nn.common.errors import InputError
from mm2nn.language import read_model
from support import ROOT

PROCESS = "process P { parameter x metric y } predict y"


def model(settings, process=PROCESS):
    return f'data "line.csv" {{ {settings} }} {process}'


def test_joins_chain_and_have_their_own_settings(read, tmp_path):
    text = model('join "lots.csv" on "Part" keep last join "lab.csv" on "Lot" = "No" and "Part" { decimal "," }')
    tables = {
        "line": "Part,x\na,1\nb,2\n",
        "lots": "Part,Lot\nb,7\na,9\na,8\n",
        "lab": "No;Part;y\n8;a;1,234\n7;b;2,000\n",
    }
    checked = read(text, **tables)
    assert checked.datasets["y"].table.y.tolist() == [1.234, 2]
    metamodels.save(checked.root, tmp_path / "model.xmi")
    assert read_model(tmp_path / "model.xmi").datasets["y"].query == checked.datasets["y"].query


def test_a_late_result_goes_to_the_row_before_it(read):
    line = "Date,Time,x\n13.04.23,10:00,1\n13.04.23,11:00,2\n13.04.23,12:00,3\n"
    lab = "Tested,y\n2023-04-13 11:20,20\n2023-04-13 12:40,30\n"
    text = model('join "lab.csv" on ("Date", "Time") before "Tested" within 30 min')
    assert read(text, line=line, lab=lab).datasets["y"].table.to_dict("list") == {"x": [2], "y": [20]}


def test_the_joined_file_moves_with_the_given_data(read, tmp_path):
    (tmp_path / "new").mkdir()
    tables = {"lab": "k,y\n1,5\n", "new/other": "k,x\n1,2\n", "new/lab": "k,y\n1,6\n"}
    data = read(model('join "lab.csv" on "k"'), data="new/other.csv", **tables).datasets["y"]
    assert data.table.y.tolist() == [6]


def test_rate_batch_and_phase(read):
    text = model('rate 2 kHz batch "B" phase if(x > 1, "run", "idle") where x != 2')
    data = read(text, line="B,x,y\nb1,1,1\nb1,2,1\nB1 ,3,1\n,4,1\n02,5,1\n").datasets["y"]
    assert data.times.seconds.tolist() == [0, 0.001, 0.002]
    assert list(data.batches) == ["b1", "b1", "02"]
    assert list(data.phases) == ["idle", "run", "run"]
    assert data.groups.tolist() == [0, 0, 1]
    assert data.left_out == {"`where` is false": 1, "the `batch` value is empty": 1}


@pytest.mark.parametrize("time", ["", 'time "D", "T" format "%d.%m.%y %H.%M"'])
def test_order_by_a_date_and_a_time(read, time):
    line = "D,T,x,y\n01.05.23,08.00,1,1\n30.04.23,13.00,1,1\n30.04.23,09.30,1,1\n"
    assert read(model(f'order by "D", "T" {time}'), line=line).datasets["y"].order.tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('time "t" rate 1 Hz', "keep one"),
        ("time 1 [kg]", "no unit of time"),
        ('time "t" format "dd.mm.yyyy"', "with codes"),
        ("rate 0 Hz", "more than 0"),
        ("rate 2 [mm]", "converted to Hz"),
        ('order by "a", "b", "c"', "one key"),
        ('join "lab.csv" on "k" within 2 days', "`within` needs"),
        ('join "lab.csv" on "k" { decimal ";" }', "decimal takes"),
        ('join "lab.csv" on "k" = "K2"', 'lab.csv has no column "K2"'),
        ('join "lab.csv" on "K1" = "k"', 'line.csv has no column "K1"'),
        ('join "gone.csv" on "k"', "there is no file"),
    ],
)
def test_faulty_settings(faults, settings, words):
    (fault,) = faults(model(settings), line="k,x\n1,2\n", lab="k,y\n1,2\n")
    assert words in fault.message


@pytest.mark.slow
def test_scoring_says_where_a_joined_input_came_from(read, tmp_path):
    line = "k,y\n" + "".join(f"{k},{2 * k + k % 3}\n" for k in range(40))
    lots = "k,x\n" + "".join(f"{k},{k}\n" for k in range(40))
    read(model('join "lots.csv" on "k"', PROCESS + " using linear"), line=line, lots=lots)
    mm2nn.build(tmp_path / "model.mfg", tmp_path / "out")
    scorer = mm2nn.load(tmp_path / "out" / "y")
    with pytest.raises(InputError, match=r"joined from lots\.csv"):
        next(scorer.score(tmp_path / "line.csv"))
    assert next(scorer.score(tmp_path / "lots.csv")).predicted_y.notna().all()


def test_the_shots_before_the_counter_was_reset_get_no_measurements(shared, tmp_path):
    folder = shared / "data" / "injection-moulding-machine-export"
    sample, export = ROOT / "samples" / "injection_moulding" / "machine.mfg", folder / "machine_parameters.xls"
    data = read_model(sample, export).datasets["dimension"]
    assert data.origin.row.tolist() == list(range(3, 215))  # the old shots are rows 215 to 218
    labels = pd.read_excel(folder / "our_dataset_labels.xlsx", engine="calamine")["dimension (dot)"]
    assert data.table.dimension.fillna(0).tolist() == pd.to_numeric(labels, errors="coerce").fillna(0).tolist()[::-1]
    (tmp_path / "model.mfg").write_text(sample.read_text("utf-8").replace(" keep first", ""), "utf-8")
    with pytest.raises(InputError, match="row 213, row 215, row 217"):
        read_model(tmp_path / "model.mfg", export)
