"""Draws an automaton as chains of states that wind across the page, and the trends of its states."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from mm2nn.analyses.automaton.runtime.model import Automaton, Transition
from mm2nn.ir.columns import Numbers
from mm2nn.reporting.drawing import ORANGE, draw_panels, plot_dots
from mm2nn.reporting.rendering import render

MOST_STATES = 200
PAGE, LETTER, GAP, ROW, HALF_HEIGHT = 940, 7.4, 30, 58, 11
LANES, LANE = 4, 8  # in the left margin, for arrows that skip rows
MARGIN = LANE * (LANES + 2)
Cell: TypeAlias = tuple[int, int]  # column and row


def draw_automaton(automaton: Automaton) -> Markup:
    """The graph of its busiest states, as SVG."""
    states = automaton.states
    shown = sorted(range(len(states)), key=lambda place: -states[place].visits)[:MOST_STATES]
    ways = [one for one in automaton.transitions if one.source in shown and one.target in shown]
    names = {place: " ".join(states[place].label) for place in shown}
    width = round(LETTER * max(map(len, names.values())) + 36)
    cells = _place_chains(_find_chains(shown, ways), across=max((PAGE - MARGIN) // (width + GAP), 2))
    nodes = [(*_centre(cells[place], width), names[place], states[place]) for place in shown]
    pairs = {(one.source, one.target) for one in ways}
    edges = [
        (*_arrow(cells[one.source], cells[one.target], width, (one.target, one.source) in pairs), one.count)
        for one in ways
    ]
    size = max(node[0] for node in nodes) + width / 2 + 2, max(node[1] for node in nodes) + 20
    return Markup(render("automaton.svg", nodes=nodes, edges=edges, width=width, size=size))


def _find_chains(shown: Sequence[int], ways: Sequence[Transition]) -> Iterator[list[int]]:
    """Each follows the commonest ways on for as long as they lead to new states."""
    onward: dict[int, list[int]] = {place: [] for place in shown}
    for one in sorted(ways, key=lambda one: (-one.count, one.target)):
        onward[one.source].append(one.target)
    placed: dict[int, None] = {}

    def first_new(places: Iterable[int]) -> int | None:
        return next((place for place in places if place not in placed), None)

    while len(placed) < len(shown):
        chain, place = [], first_new([*(target for source in placed for target in onward[source]), *shown])
        while place is not None:
            chain.append(place)
            placed[place] = None
            place = first_new(onward[place])
        yield chain


def _place_chains(chains: Iterable[Sequence[int]], across: int) -> dict[int, Cell]:
    """A long chain turns back at the end of each row. Short ones share a row."""
    cells, column, row = {}, 0, 0
    for chain in chains:
        if column and column + len(chain) > across:
            column, row = 0, row + 1
        for step, place in enumerate(chain, column):
            turns, along = divmod(step, across)
            cells[place] = across - 1 - along if turns % 2 else along, row + turns
        column, row = column + len(chain), row + turns
    return cells


def _centre(cell: Cell, width: int) -> tuple[float, float]:
    return MARGIN + width / 2 + cell[0] * (width + GAP), ROW * (cell[1] + 1) - 20


def _arrow(source: Cell, target: Cell, width: int, both_ways: bool) -> tuple[str, bool]:
    """Its path, and whether it is straight. The others run between the rows, so that none crosses a state."""
    (x, y), (to_x, to_y) = _centre(source, width), _centre(target, width)
    right, down = target[0] - source[0], target[1] - source[1]
    if abs(right) + abs(down) == 1:
        aside = 4 * (right + down) * both_ways
        if down:
            return f"M{x + aside} {y + down * HALF_HEIGHT}V{to_y - down * HALF_HEIGHT}", True
        return f"M{x + right * width / 2} {y + aside}H{to_x - right * width / 2}", True
    lane, way = (2 * sum(target) + (target[::-1] > source[::-1])) % LANES, 1 if down > 0 else -1
    above = to_y - HALF_HEIGHT - 12 - 4 * lane
    path = f"M{x + 11} {y + way * HALF_HEIGHT}"
    if down not in (0, 1):
        path += f"v{way * 6}H{LANE * (lane + 1)}"
    return f"{path}V{above}H{to_x - 11}V{to_y - HALF_HEIGHT}", False


def draw_trends(series: Mapping[str, Numbers]) -> Markup:
    """A chart for each title: the values visit by visit, with their linear trend."""

    def draw(axes: Axes, place: int) -> None:
        values = list(series.values())[place]
        visits = np.arange(1, len(values) + 1)
        plot_dots(axes, visits, values, most=400, ms=3)
        axes.plot(visits[[0, -1]], np.polyval(np.polyfit(visits, values, 1), visits[[0, -1]]), color=ORANGE)
        axes.set(xlabel="visit")

    return draw_panels(draw, list(series), 2, 2.2)
