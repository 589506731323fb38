"""The one fit: rules, sizing and training, from nothing but the rows that it is given."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from mm2nn.common.parallel import one_thread
from mm2nn.ir.predictor import Predictor
from mm2nn.learning.domain import Domain
from mm2nn.learning.outliers import Outliers, find_outliers, without_outliers
from mm2nn.learning.plan import train_mean
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.assembly import Stage, assemble, only_watched
from mm2nn.pipeline.schemes import FEWEST_TRAINING_ROWS
from mm2nn.pipeline.status import NO_CAUTIONS, Cautions
from mm2nn.transforms.blend_plans import blend_plans
from mm2nn.transforms.derive_inputs import derive_inputs
from mm2nn.transforms.distil_blend import distil_blend
from mm2nn.transforms.drop_constant import drop_constant
from mm2nn.transforms.emit_network import emit_network
from mm2nn.transforms.find_delays import find_delays
from mm2nn.transforms.fit_covariance import fit_covariance
from mm2nn.transforms.grow_trees import grow_forest, grow_trees, offer_trees
from mm2nn.transforms.obey_directions import obey_directions
from mm2nn.transforms.project_inputs import project_inputs
from mm2nn.transforms.prune_undeclared import prune_undeclared
from mm2nn.transforms.race import race
from mm2nn.transforms.race_dynamics import race_dynamics
from mm2nn.transforms.race_surface import race_surface
from mm2nn.transforms.screen_inputs import screen_inputs
from mm2nn.transforms.search_state import NetworkFile, Rule, SearchState, Task
from mm2nn.transforms.select_effects import select_effects
from mm2nn.transforms.select_features import select_features
from mm2nn.transforms.set_aside_gaps import set_aside_gaps
from mm2nn.transforms.shape_bayes import shape_bayes
from mm2nn.transforms.shape_surface import shape_surface
from mm2nn.transforms.size_network import offer_network, size_network
from mm2nn.transforms.vote_hidden import vote_hidden
from mm2nn.transforms.watch_inputs import watch_inputs
from mm2nn.transforms.weigh_levels import weigh_levels

INPUT_RULES: tuple[Rule, ...] = (
    prune_undeclared,
    screen_inputs,
    drop_constant,
    obey_directions,
    project_inputs,
    set_aside_gaps,
    select_features,
    watch_inputs,
)
LOG_RULES: tuple[Rule, ...] = (prune_undeclared, find_delays)
DESIGN_RULES: tuple[Rule, ...] = (prune_undeclared, drop_constant, select_effects, watch_inputs)
LEARNERS: tuple[Rule, ...] = (shape_surface, fit_covariance, offer_trees, offer_network)
_network = distil_blend(lambda state: _through((*LEARNERS, blend_plans), state), otherwise=size_network)
FAMILY_RULES: dict[str, tuple[Rule, ...]] = {
    "network": (derive_inputs, vote_hidden, _network, emit_network),
    "linear": (shape_surface,),
    "trees": (derive_inputs, grow_trees, blend_plans),
    "forest": (grow_forest,),
    "gaussian": (derive_inputs, fit_covariance, blend_plans),
    "bayes": (shape_bayes,),
    "latent": (shape_surface,),  # only where no input is a number
    "dynamic": (race_dynamics,),
    "linear and trees": (shape_surface, grow_trees, blend_plans),
    "best": (derive_inputs, vote_hidden, race(*LEARNERS), emit_network, blend_plans),
}
NETWORK_MODEL_RULES: tuple[Rule, ...] = (_network, emit_network)


@dataclass(frozen=True, eq=False)
class Fit(Stage):
    """The last stage of a line, the stages before it, and the predictor that joins them."""

    predictor: Predictor = field(kw_only=True)
    upstream: tuple[Stage, ...] = ()
    cautions: Cautions = NO_CAUTIONS

    @property
    def settings(self) -> Preparation:
        """The preprocessing of all inputs in the line that come from the data, and not from an earlier stage."""
        inputs = {name: one for stage in (*self.upstream, self) for name, one in stage.preparation.inputs.items()}
        return Preparation({name: inputs[name] for name in self.task.settings(inputs)})

    @property
    def spectra(self) -> dict[str, tuple[str, ...]]:
        """The inputs that a latent-variable model of the line reads as one, under their common name."""
        return {one.name: one.columns for stage in (*self.upstream, self) for one in stage.read_whole}

    @property
    def in_spectra(self) -> frozenset[str]:
        return frozenset(name for columns in self.spectra.values() for name in columns)

    @property
    def checked(self) -> Preparation:
        """`settings`, and the removed inputs that the status still reads."""
        return Preparation({**self.settings.inputs, **only_watched(self, self.upstream)})


def fit(task: Task, rows: Rows, network_file: NetworkFile | None = None) -> Fit:
    """Each stage of a line learns from the measured values of those before it, and is scored on their predictions."""
    with one_thread():
        last, upstream = _stage(task, rows, network_file), dict[str, Stage]()
        waiting, tasks = task.sources(last.preparation.inputs), {one.metric.name: one for one in task.upstream}
        while waiting:
            if (name := waiting.pop()) not in upstream:
                measured = rows.take(np.flatnonzero(rows.table[name].notna()))
                upstream[name] = _stage(tasks[name], replace(measured, metric=tasks[name].metric))
                waiting += task.sources(upstream[name].preparation.inputs)
    stages = tuple(upstream[name] for name in tasks if name in upstream)
    return Fit(**vars(last), predictor=assemble(last, stages), upstream=stages)


def outliers_of(task: Task, rows: Rows) -> tuple[Outliers, ...]:
    """Among the metric and the declared variables behind it. A computed feature may well lie far out."""
    behind = task.variables.reduced_to(name for one in (task, *task.upstream) for name in one.inputs)
    names = [*(field.name for field in behind.fields), *task.inputs]
    found = find_outliers(rows, (name for name in dict.fromkeys(names) if name in task.units), task.ranges)
    return tuple(one for one in found if not (task.design and one.may_be_real))  # it may be what the runs were made for


def apply_rules(task: Task, rows: Rows, network_file: NetworkFile) -> SearchState:
    """A fit up to its training."""
    with one_thread():
        return run_rules(task, learnable_rows(task, rows, outliers_of(task, rows)), network_file)


def _stage(task: Task, rows: Rows, network_file: NetworkFile | None = None) -> Stage:
    rows = learnable_rows(task, rows, outliers := outliers_of(task, rows))
    stage: Stage = task.start.stage(task, rows) if task.start else train_stage(run_rules(task, rows, network_file))
    return replace(stage, domain=rows.domain, outliers=outliers)


def learnable_rows(task: Task, rows: Rows, outliers: tuple[Outliers, ...]) -> Rows:
    """Without the outliers, and with the domain of the metric."""
    rows = without_outliers(rows, outliers)
    if task.metric.levels:
        return rows
    return replace(rows, domain=Domain.infer(rows.targets, task.metric.unit, task.declared_range))


def run_rules(task: Task, rows: Rows, network_file: NetworkFile | None) -> SearchState:
    """The rules that choose the inputs, and then those of the task's family."""
    state = SearchState(task, rows, task.inputs if len(rows) >= FEWEST_TRAINING_ROWS else (), network_file)
    if task.members:
        return weigh_levels(_through(NETWORK_MODEL_RULES, state))
    if task.design:
        return race_surface(partial(_through, DESIGN_RULES), _through_family)(state)
    return _through_family(state)


def _through_family(state: SearchState) -> SearchState:
    for rule in LOG_RULES if state.task.log else INPUT_RULES:
        if (state := rule(state)).plans:  # latent variables take the place of selection, and of the family
            return weigh_levels(state)
    return weigh_levels(_through(FAMILY_RULES[state.task.family], state) if state.inputs else state)


def train_stage(state: SearchState) -> Stage:
    """Trains the last candidate of the rules; with none, the mean."""
    rows, preparation = state.rows, state.own_preparation or state.preparation
    trained = state.plans[-1].train(rows, preparation, state.random("train")) if state.plans else train_mean(rows)
    watched = Preparation.learn(rows.table, state.watched)
    inputs = {name: replace(one, gaps=state.gaps.get(name, one.gaps)) for name, one in preparation.inputs.items()}
    preparation = replace(preparation, inputs=inputs)  # so that a new row with such a gap is not declined
    return Stage(state.task, state.trace, preparation, trained, state.decision_weights, watched=watched)


def _through(rules: tuple[Rule, ...], state: SearchState) -> SearchState:
    for rule in rules:
        state = rule(state)
    return state
