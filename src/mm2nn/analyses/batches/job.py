"""A `batches` statement with the query for each of its files, and what it asks of quality prediction."""

from dataclasses import dataclass

from mm2nn.common.errors import InputError, did_you_mean
from mm2nn.data import Clock, Query
from mm2nn.data.intake import GROUP, group_keys, with_keys
from mm2nn.language import CheckedModel, folder
from mm2nn.language.model import declared
from mm2nn.learning.network.keras_trainer import require_keras
from mm2nn.metamodels import manufacturing as mfg

ORDER, FILE = "order by", f"{GROUP} file"  # no variable of a model can have these names
COMPARE = "compare by"  # the variable that reads the column of that setting


@dataclass(frozen=True)
class QualitySettings:
    """How the lab's results are predicted."""

    family: str = "linear and trees"
    lstm: bool = False
    keys: tuple[str, ...] = ()  # variables that are kept for each batch


def read_quality_settings(
    statement: mfg.Batches, queries: tuple[Query, ...]
) -> tuple[QualitySettings, tuple[Query, ...]]:
    """The settings, and the queries with the keys that validation needs."""
    query = queries[0]
    if statement.lstm:
        require_keras("lstm")
    if isinstance(query.order_by, Clock) and query.order_by != query.time:
        raise InputError("batches takes `order by` one column, or by the same date and time as `time`")
    keys = group_keys(query)
    if query.order_by is not None and not isinstance(query.order_by, Clock):
        keys[ORDER] = query.order_by
    found = QualitySettings(
        statement.family or QualitySettings.family, statement.lstm, (*keys, *[FILE] * query.group_by_file)
    )
    return found, with_keys(queries, keys)


@dataclass(frozen=True, eq=False)
class BatchesJob:
    """The files to review, and how."""

    folder: str
    queries: tuple[Query, ...]
    sensors: tuple[str, ...]
    counters: tuple[int, ...]  # places among the sensors
    parameters: tuple[str, ...]
    metrics: tuple[str, ...]
    units: dict[str, str]
    compare: str  # the variable that holds the peer group, or empty
    compare_label: str
    false_alarms: float
    detector: str
    tsfresh: str
    forecast: tuple[str, ...]  # sensors
    quality: QualitySettings
    digest: str
    seed: int

    @property
    def per_batch(self) -> list[str]:
        """The variables of which a batch has one value."""
        return list(dict.fromkeys(filter(None, (*self.parameters, *self.metrics, self.compare, *self.quality.keys))))


def prepare_job(model: CheckedModel, statement: mfg.Batches, seed: int) -> BatchesJob:
    """Raises InputError if a column or an extra that the statement needs is absent."""
    queries = model.queries[folder(statement)]
    root = model.root
    signals, parameters, metrics = declared(root, mfg.Signal), declared(root, mfg.Parameter), declared(root, mfg.Metric)
    compare = statement.compareVariable.name if statement.compareVariable else ""
    if column := (statement.compareColumn or "").strip():
        columns = model.datasets[folder(statement)].columns
        if column not in columns and not queries[0].joins:
            raise InputError(f'`compare by` names "{column}", which is no column{did_you_mean(column, columns)}')
        queries, compare = with_keys(queries, {COMPARE: column}), COMPARE
    if statement.detector == "lstm":
        require_keras("detector lstm")
    quality, queries = read_quality_settings(statement, queries) if metrics else (QualitySettings(), queries)
    return BatchesJob(
        folder=folder(statement),
        queries=queries,
        sensors=tuple(one.name for one in signals),
        counters=tuple(place for place, one in enumerate(signals) if one.counter),
        parameters=tuple(one.name for one in parameters),
        metrics=tuple(one.name for one in metrics),
        units={one.name: one.unit for one in (*signals, *parameters, *metrics)},
        compare=compare,
        compare_label=column or compare,
        false_alarms=statement.falseAlarms,
        detector=statement.detector,
        tsfresh=statement.tsfresh or "",
        forecast=tuple(one.name for one in statement.forecastSignals or signals if statement.forecasts),
        quality=quality,
        digest=model.digest,
        seed=seed,
    )
