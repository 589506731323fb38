"""A press that runs three steps of 2, 3 and 1 seconds, and then waits."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html

import mm2nn
from mm2nn import metamodels
from mm2nn.analyses.automaton.runtime.messages import FindingWriter
from mm2nn.analyses.automaton.runtime.model import Automata
from mm2nn.data import load
from mm2nn.scoring.recordings import recordings
from mm2nn.scoring.score_recordings import score_recordings
from mm2nn.scoring.watcher import open_watcher
from support import examples

CYCLE = [(10, 2, 100), (20, 3, 500), (30, 1, 200), (0, 2, 20)]
PROCESS = "process Press { state step  equipment Ram { signal power [W]  counter meter [J] } }"
FAULTS = {
    "unknown_state": [CYCLE[0], (15, 1, 100), *CYCLE[1:]],
    "unknown_transition": [CYCLE[0], *CYCLE[2:]],
    "timing": [CYCLE[0], (20, 3.9, 500), *CYCLE[2:]],
    "signal": [CYCLE[0], (20, 3, 575), *CYCLE[2:]],
}


def log(visits, seed=0):
    random = np.random.default_rng(seed)
    steps, lengths, watts = np.array(visits, float).T
    ends = np.cumsum(lengths * random.normal(1, 0.01, len(lengths)))
    t = np.arange(0.05, ends[-1], 0.1).round(2)
    visit = np.searchsorted(ends, t)
    power = watts[visit] * random.normal(1, 0.02, len(t))
    return pd.DataFrame(
        {"t": t, "step": steps[visit].astype(int), "power": power, "meter": (power / 10).cumsum() % 20_000}
    )


def learned(folder, table, settings="", process=PROCESS):
    table.to_csv(folder / "normal.csv", index=False)
    (folder / "m.mfg").write_text(f'data "normal.csv" {{ time "t" }} {process} automaton cycle {{ {settings} }}')
    return mm2nn.build(folder / "m.mfg", folder)[0]


def replay(result, table, cuts=(), sequels=None):
    """At each cut a new watcher takes over, from the memory of the last as JSON."""
    table.to_csv(path := result.folder.parent / "new.csv", index=False)
    watching, found = open_watcher(result.folder), []
    dataset = load(watching.recipe.query(str(path)))
    for start, stop in zip([0, *cuts], [*cuts, len(table)], strict=True):
        found += [one for part in recordings(dataset, slice(start, stop)) for one in watching.feed(part)]
        if sequels is not None:
            sequels += [one.remedy for one in watching.take_sequels()]
        memory, watching = json.dumps(watching.get_state(), allow_nan=False), open_watcher(result.folder)
        watching.set_state(json.loads(memory))
    return found + watching.finish()


@pytest.fixture(scope="module")
def press(tmp_path_factory):
    return learned(tmp_path_factory.mktemp("press"), log(CYCLE * 40), "accepting step == 0  product Cup in 10 .. 30")


def test_findings_of_several_machines_come_in_the_order_of_time_with_plain_times(tmp_path):
    def both(first, second):
        table = log(first).join(log(second, 1).add_suffix("2"), how="inner")
        return table.assign(t=(table.t + 6e10).round(2))

    process = "process Line { equipment A { state step  signal power } equipment B { state step2  signal power2 } }"
    result = learned(tmp_path, both(CYCLE * 20, CYCLE * 20), process=process)
    both(CYCLE * 3 + FAULTS["signal"] + CYCLE, CYCLE + FAULTS["signal"] + CYCLE * 3).to_csv(tmp_path / "new.csv")
    score_recordings(result.folder, str(tmp_path / "new.csv"), tmp_path / "found.csv")
    found = pd.read_csv(tmp_path / "found.csv", dtype=str)
    assert (found.equipment.tolist(), found.time.str[:9].tolist()) == (["B", "A"], ["600000000"] * 2)


def test_a_message_tells_a_value_from_the_limit_that_it_broke(press):
    (automaton,) = Automata.read(press.folder).each
    told = FindingWriter(automaton).timing("0", automaton.states[1], ("20",), 2.9712, (2.23, 2.9698)).message
    assert re.findall(r"2\.\d+", told) == ["2.971", "2.23", "2.97"]


def test_what_is_learned(press):
    (automaton,) = press.summary["automata"]
    assert [(one["state"], one["leads_to"][0]["state"]) for one in automaton["states"]] == [
        ("0", "10"),
        ("10", "20"),
        ("20", "30"),
        ("30", "0"),
    ]
    (cup,) = automaton["products"]
    assert (cup["time [s]"], cup["energy of power [J]"], cup["rise of meter [J]"]) == pytest.approx(
        (6, 1900, 1900), 0.02
    )
    assert press.summary["validation"]["findings"] == {}
    assert re.search(r"-> 30 after 2\.\d+ to 3\.\d+ s", (press.folder / "automaton.txt").read_text())
    assert metamodels.structural_faults(metamodels.load(press.folder / "automaton.xmi", "automaton")) == []


def test_normal_cycles_long_waits_and_gaps_give_nothing(press):
    table = log([*CYCLE * 20, (0, 500, 20), *CYCLE * 20], seed=1)
    assert replay(press, table[~table.t.between(9, 12.5)]) == []


@pytest.mark.parametrize("kind", FAULTS)
def test_one_fault_is_one_finding_and_its_remedy_ends_it(press, tmp_path, kind):
    table = log([*CYCLE * 2, *FAULTS[kind], *CYCLE], seed=2)
    (found,) = replay(press, table)
    assert found.kind == kind
    assert 17.8 < float(found.time) < 22
    assert found.details["equipment"] == ("Ram" if kind == "signal" else "Press")
    process = PROCESS.replace("counter meter [J]", "")
    assert replay(learned(tmp_path, log(CYCLE * 40), found.remedy, process), table) == []


def changed(time=1, power=1):
    return [(step, seconds * time, watts * power) for step, seconds, watts in CYCLE]


@pytest.mark.parametrize(
    ("incident", "count"),
    [
        (changed(power=1.3) * 3, 4),
        (changed(time=1.6) * 3, 7),
        ([CYCLE[0], (20, 30, 500), *CYCLE[2:]], 2),
        ([CYCLE[0], (15, 1, 100), (16, 1, 100), *CYCLE[1:]], 2),
    ],
    ids=["heavier", "slower", "stuck", "two steps more"],
)
def test_an_alarms_sequels_end_its_whole_incident(tmp_path, incident, count):
    process, table = PROCESS.replace("counter meter [J]", ""), log([*CYCLE * 2, *incident, *CYCLE], seed=2)
    result, sequels, piecemeal = learned(tmp_path, log(CYCLE * 40), process=process), [], []
    (found,) = replay(result, table, sequels=sequels)
    replay(result, table, range(7, len(table), 7), piecemeal)
    assert piecemeal == sequels and 1 < len(lines := [found.remedy, *sequels]) <= count
    assert replay(learned(tmp_path, log(CYCLE * 40), "\n".join(lines), process), table) == []


@pytest.mark.parametrize("watts", [2_000, 0])
@pytest.mark.parametrize("rounds_before", [0, 1])
def test_a_fault_that_hides_in_an_incident_is_no_sequel(press, watts, rounds_before):
    heavier, sequels = changed(power=1.3), []
    faulty = [*heavier[:2], (30, 1, watts), heavier[3]]
    (found,) = replay(press, log([*CYCLE * 2, *heavier * rounds_before, *faulty, *CYCLE], seed=2), sequels=sequels)
    assert {tuple(line.split()[5:7]) for line in sequels} == {(found.details["signal"], "up")}
    assert len(sequels) == 2 + rounds_before and max(float(line.split()[-1]) for line in sequels) < 800


@pytest.mark.parametrize(("marked", "other"), [(1.5, 0.6), (0.6, 1.3)])
def test_a_remedy_moves_only_the_limit_that_was_passed(tmp_path, marked, other):
    def ramped(gain, cycles=3, seed=1):
        table = log(CYCLE * cycles, seed)
        ramp = (0.3 + table.groupby(table.step.diff().ne(0).cumsum()).cumcount() / 10).clip(upper=1)
        gains = np.where((table.step == 20) & (ramp == 1) & table.t.between(8, 16), gain, 1)
        return table.assign(down=table.power * ramp.where(table.step == 20, 1) * gains)

    process = "process Press { state step  signal down }"
    (found,) = replay(learned(tmp_path, ramped(1, 40, 0), process=process), ramped(marked))
    result = learned(tmp_path, ramped(1, 40, 0), found.remedy, process)
    assert [len(replay(result, ramped(gain))) for gain in (1, marked, other, marked**3)] == [0, 0, 1, 1]


@pytest.mark.parametrize(("offset", "gain", "has_sequel"), [(100, 1, False), (0, 1.5, True), (-60, 1, False)])
def test_a_long_ramp_is_allowed_to_its_end_though_it_alarms_at_its_start(tmp_path, offset, gain, has_sequel):
    def oven(cycles, seed, offset=0, gain=1):
        table = log([(1, 3, 100), (2, 60, 200)] * cycles + [(1, 3, 100)], seed)
        heat = table.power + 0.7 * table.groupby(table.step.diff().ne(0).cumsum()).cumcount()
        return table.assign(heat=heat.mask(table.step == 2, gain * heat + offset))

    process, table, sequels = "process Oven { state step  signal heat }", oven(1, 1, offset, gain), []
    result = learned(tmp_path, oven(20, 0), process=process)
    (found,) = replay(result, table, sequels=sequels)
    assert float(found.time) < 25 and replay(result, table, range(9, len(table), 50)) == [found]
    lines = "\n".join([found.remedy, *sequels * has_sequel])
    assert replay(learned(tmp_path, oven(20, 0), lines, process), table) == []


def test_a_log_with_the_newest_row_first_is_learned_alike_and_refused_in_a_replay(press, tmp_path):
    result = learned(tmp_path, log(CYCLE * 40)[::-1], "accepting step == 0  product Cup in 10 .. 30")
    assert result.summary["automata"] == press.summary["automata"]
    with pytest.raises(mm2nn.InputError, match="runs backwards"):
        list(mm2nn.monitor(result.folder, tmp_path / "normal.csv"))


def test_a_stuck_step_alarms_while_it_is_stuck(press):
    (found,) = replay(press, log([*CYCLE, CYCLE[0], (20, 60, 500)]))
    assert (found.kind, found.details["state"]) == ("timing", "20")
    assert float(found.time) < 14


def test_a_silent_source_alarms_once(press):
    log([*CYCLE, CYCLE[0], (20, 1, 500)]).to_csv(path := press.folder.parent / "new.csv", index=False)
    watching = open_watcher(press.folder)
    assert watching.feed(next(recordings(load(watching.recipe.query(str(path)))))) == []
    assert [len(watching.idle(seconds)) for seconds in (1, 5, 6)] == [0, 1, 0]


@pytest.fixture(scope="module")
def valves(tmp_path_factory):
    def bits(table):
        return table.assign(a=np.where(table.step >= 20, "on", "off"), b=table.step.isin([10, 30]).astype(int))

    table = bits(log(CYCLE * 40))
    table.loc[: len(table) // 2, "b"] = table.b.shift(fill_value=1)
    return learned(
        tmp_path_factory.mktemp("valves"), table, process="process P { state a  state b  signal power }"
    ), bits


def test_changes_within_the_settling_time_are_one_event(valves):
    assert valves[0].summary["automata"][0]["transitions"] == 4


@settings(max_examples=examples(12))
@given(st.lists(st.integers(1, 650), unique=True, max_size=25).map(sorted))
def test_findings_do_not_depend_on_how_samples_arrive(press, valves, cuts):
    table = valves[1](log([visit for fault in FAULTS.values() for visit in (*CYCLE, *fault, *CYCLE)], seed=3))
    for result, count in ((press, 4), (valves[0], 3)):
        whole = replay(result, table)
        assert len(whole) >= count
        assert replay(result, table, cuts) == whole


# Step 1 is a short, light move or a long, heavy one; only the time of the rest before it tells which.
TWO_MOVES = [(0, 1, 20), (1, 1.5, 300), (0, 3, 20), (1, 4, 600)]


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    visits = TWO_MOVES * 70
    visits[41] = (1, 60, 20)
    return learned(tmp_path_factory.mktemp("drive"), log(visits), process="process P { state step  signal power }")


def test_a_stop_is_named_and_sets_no_limit(drive):
    (stop,) = drive.summary["stops"]
    assert (stop["state"], float(stop["time"]), stop["seconds"]) == (
        "1",
        pytest.approx(96, abs=1),
        pytest.approx(60, 0.03),
    )
    assert [one.kind for one in replay(drive, log([*TWO_MOVES, (0, 1, 20), (1, 50, 300)]))] == ["timing"]


@pytest.mark.parametrize(("excess", "are_stops"), [((4, 20), True), ((0, 3), False)])
def test_many_stops_are_named_and_blind_no_state_but_a_wait_trails_off(tmp_path, excess, are_stops):
    random = np.random.default_rng(0)
    waits = np.where(random.random(100) < 0.12, random.uniform(*excess, 100), 0)
    table = log([visit for wait in waits for visit in ((1, 1 + wait, 0), (2, 1, 0))])
    result = learned(tmp_path, table, "", "process P { state step }")
    stops = sorted(one["seconds"] for one in result.summary["stops"])
    assert stops == pytest.approx(sorted(1 + waits[waits > 0]) * are_stops, rel=0.1)
    findings = replay(result, log([(2, 1, 0), (1, 1, 0), (2, 1, 0), (1, 3, 0), (2, 1, 0)]))
    assert [one.kind for one in findings] == ["timing"] * are_stops


@pytest.mark.parametrize("rare", [[(7, 1, 20), (10, 30, 100)] * 2, []])
def test_a_rare_way_that_is_always_long_or_a_declared_time_is_no_stop(tmp_path, rare):
    table = log([*CYCLE * 20, *(rare or [(10, 30, 100)]), *CYCLE[1:], *CYCLE * 50])
    result = learned(tmp_path, table, "" if rare else "allow step == 10 for 2 .. 40 s", "process P { state step }")
    assert result.summary["stops"] == []


def test_each_move_of_a_state_has_its_own_limits(drive):
    moves = drive.summary["automata"][0]["states"][1]["moves"]
    assert sorted(one["typical"] for one in moves) == pytest.approx([1.5, 4], abs=0.11)
    assert metamodels.structural_faults(metamodels.load(drive.folder / "automaton.xmi", "automaton")) == []
    faulty = [[(0, 1, 20), fault, *TWO_MOVES[2:], *TWO_MOVES * 2] for fault in ((1, 3, 300), (1, 1.5, 400))]
    table = log([*TWO_MOVES * 2, *faulty[0], *faulty[1]], seed=4)
    whole = replay(drive, table)
    assert [one.kind for one in whole] == ["timing", "signal"]
    assert replay(drive, table, range(7, len(table), 31)) == whole


def test_the_smallest_fault_that_is_stated_is_seen(press):
    fault = press.summary["automata"][0]["states"][2]["smallest_fault"]
    slower, higher = fault["slower"], min(one["share"] for one in fault["higher"])
    for size, kinds in ((0.3, []), (1.5, ["timing", "signal"])):
        odd = (20, 3 * (1 + size * slower), 500), (20, 3, 500 * (1 + size * higher))
        table = log([visit for one in odd for visit in (*CYCLE, CYCLE[0], one, *CYCLE[2:], *CYCLE)], seed=5)
        assert [one.kind for one in replay(press, table)] == kinds


def test_an_automaton_that_could_find_nothing_is_not_good(tmp_path):
    waits = np.random.default_rng(0).uniform(0.3, 4, 400)
    table = log([(place % 2, seconds, 1) for place, seconds in enumerate(waits)])
    blind = learned(tmp_path, table, process="process P { state step }").summary
    assert blind["validation"]["false_alarm_rate"] == 0
    assert (blind["grade"], blind["smallest_fault"]["slower"] > 1) == ("fair", True)


def test_independent_modules_are_proposed_as_lines_that_build(tmp_path):
    left, right = log(CYCLE * 30), log([(step, seconds * 0.83, 1) for step, seconds, _ in CYCLE] * 40, seed=1)
    bits = {"a": left.step >= 20, "c": right.step >= 20, "b": left.step % 20 > 0, "D 1": right.step % 20 > 0}
    table = left.join(pd.DataFrame(bits).dropna().astype(int))
    process = 'process P { state a  state c  state b  state d from "D 1"  signal power [W] }'
    lines = learned(tmp_path, table, process=process).summary["automata"][0]["modules"]
    assert lines == [
        "equipment P_1 { state a  state b  signal power [W] }",
        'equipment P_2 { state c  state d from "D 1" }',
    ]
    parted = learned(tmp_path, table, process=f"process P {{ {' '.join(lines)} }}").summary["automata"]
    assert [(len(one["states"]), one["modules"]) for one in parted] == [(4, []), (4, [])]


def test_an_unknown_state_is_told_by_what_differs(press, valves, tmp_path):
    table = log([*CYCLE, (15, 1, 100)])
    assert "differs" not in replay(press, table)[0].details  # steps count on, and have no bits
    table = valves[1](log(CYCLE * 2))
    table.loc[25:45, "b"] = 2
    assert replay(valves[0], table)[0].details["nearest"] == "a=on, b=1"  # of two as near, the one that was due
    words = [(word, 1, 1) for word in (0, 4, 6, 2)]
    result = learned(tmp_path, log(words * 5), process="process P { state step }")
    (found,) = replay(result, log([*words[:3], (38, 1, 1)]))
    assert (found.details["nearest"], found.details["differs"]) == ("6", "bit 5 of step is on")


def test_equipment_with_a_state_has_its_own_automaton_unless_joint(tmp_path):
    table = log(CYCLE * 10).assign(door=lambda t: (t.t // 7 % 2).astype(int))
    process = "process P { equipment A { state step } equipment B { state door } }"
    assert [one["name"] for one in learned(tmp_path, table, process=process).summary["automata"]] == ["A", "B"]
    assert len(learned(tmp_path, table, "joint", process).summary["automata"][0]["states"]) == 8


def test_a_slow_drift_is_trended(tmp_path):
    visits = [
        (step, seconds * (1 + k / 600 * (step == 20)), watts) for k in range(100) for step, seconds, watts in CYCLE
    ]
    drifts = learned(tmp_path, log(visits)).summary["drifts"]
    assert {one["state"] for one in drifts} == {"20"}
    assert drifts[0]["change"] == pytest.approx(0.15, abs=0.02)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("process P { state s } automaton a", "needs the time of each row"),
        ("process P { signal p } automaton a", "needs a variable such as"),
        ("process P { state s signal p } automaton a { accepting p > 1 }", "only the states of one automaton"),
        ("process P { state s } automaton a { allow s == 1 for 9 .. 2 s }", "lower end"),
        ("process P { signal p equipment E { state s } } automaton a", 'no automaton follows "p"'),
    ],
)
def test_faults(tmp_path, model, message):
    (tmp_path / "m.mfg").write_text(model)
    with pytest.raises(mm2nn.InputError, match=message):
        mm2nn.check(tmp_path / "m.mfg")


def test_a_reading_that_is_declared_a_state_is_told_so(tmp_path):
    table = log(CYCLE * 4)
    verdict = learned(tmp_path, table.assign(step=(3 * table.power).round())).summary["verdict"]
    assert verdict.startswith("Could not learn")
    assert "as a `signal`" in verdict


def test_a_long_automaton_winds_across_the_page(tmp_path):
    result = learned(tmp_path, log([(step, 0.5, 100) for step in range(1000, 1060)] * 4))
    (drawing,) = html.fromstring((result.folder / "report.html").read_bytes()).xpath("//svg[@class='diagram']")
    *_, width, height = map(float, drawing.get("viewbox").split())
    assert height < width <= 940
    assert len({(box.get("x"), box.get("y")) for box in drawing.iter("rect")}) == 60
    assert len(drawing.xpath("path[@class='flow']")) == 60


def test_a_stall_is_found_though_a_historian_stores_nothing_meanwhile(tmp_path):
    def on_change(table):
        changes = table[table["step"].diff() != 0]
        return pd.DataFrame({"Tag": "step", "t": changes["t"], "Value": changes["step"]})

    result = learned(tmp_path, on_change(log(CYCLE * 30)), process="process Press { state step }")
    on_change(log([*CYCLE, CYCLE[0], (20, 300, 500), *CYCLE[2:]])).to_csv(tmp_path / "new.csv", index=False)
    assert {line["kind"] for line in mm2nn.monitor(result.folder, tmp_path / "new.csv")} == {"timing"}
