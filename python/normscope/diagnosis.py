"""`diagnose`: measures why a model that trains well fails in test mode, and tries the cures."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from .arguments import check_count, check_model
from .batches import Batch, map_tensors
from .feeding import Feeder, Forward
from .loading import MOST_VALUES, take
from .lockstep import Call
from .moments import Moments
from .normalizers import Normalizer, find_normalizers
from .passes import Observer, Passes
from .probe import measure
from .ranks import Ranks
from .recorder import Recorder
from .report import Cure, Repair, Report
from .sandbox import sandbox
from .scoring import classification

Score = Callable[[Any, Any], float | Tensor]
Watching = TypeVar("Watching", bound=Observer)
SAMPLE_SIZE = 1024
LARGE_BATCH = 128


class _Scores(Observer):
    """One way of running the model, scored on each sample, or on each batch where that is all the score gives."""

    def __init__(self, score: Score | None, device: torch.device) -> None:
        self._score, self._device = score, device
        self._parts: list[Tensor] = []

    def finish(self, batch: Batch, output: Any) -> None:
        if self._score is None:
            found = classification(output, batch.target)
            if found is None:
                raise ValueError(
                    "accuracy needs logits of (N, classes, ...) and batches with integer labels of (N, ...). "
                    "Pass score=lambda output, target: ..., where higher is better"
                )
            self._parts.append(found[[0, 2]])
            return
        target = map_tensors(batch.target, lambda tensor: tensor.to(self._device))
        values = torch.as_tensor(self._score(output, target)).detach().cpu().double().flatten()
        if len(values) not in (1, batch.size):
            raise ValueError(f"`score` must give one number, or one for each sample, but it gave {len(values)}")
        weights = torch.full_like(values, batch.size / len(values))
        self._parts.append(torch.stack([values * weights, weights]))

    @property
    def mean(self) -> float:
        sums, weights = torch.cat(self._parts, 1)
        return float(sums.sum() / weights.sum())

    def error_from(self, other: "_Scores") -> float:
        """The standard error of the difference from another way, on the same batches."""
        (sums, weights), (others, _) = torch.cat(self._parts, 1), torch.cat(other._parts, 1)
        if len(sums) < 2:
            return math.nan
        residuals = sums - others - (self.mean - other.mean) * weights
        return float((residuals.square().sum() * len(sums) / (len(sums) - 1)).sqrt() / weights.sum())


class _Inputs(Observer):
    """The moments of each layer's input, over all of its calls."""

    def __init__(self) -> None:
        self._parts: dict[str, list[Moments]] = defaultdict(list)

    def enter(self, layer: Normalizer, call: Call, x: Tensor, own: Moments) -> None:
        self._parts[layer.name].append(own)

    def merged(self) -> dict[str, Moments]:
        return {name: Moments.merged(parts) for name, parts in self._parts.items()}


class _Trials:
    """Use it inside a sandbox, where the estimates are copies."""

    def __init__(self, passes: Passes, test: list[Batch], score: Score | None, order: list[Call]) -> None:
        self._passes, self._test, self._score, self._order = passes, test, score, order
        self._feeder = passes.feeder

    def scored(self, estimates: dict[str, Moments]) -> _Scores:
        """In test mode, with some layers' estimates replaced."""
        with self._passes.kept_estimates():
            for layer in self._passes.layers:
                if layer.name in estimates:
                    layer.use_estimates(estimates[layer.name].mean, estimates[layer.name].variance)
            return self.scored_by_call({})

    def scored_by_call(self, moments: dict[Call, Moments]) -> _Scores:
        scores = _Scores(self._score, self._feeder.device)
        self._passes.fixed(self._test, moments, scores.finish)
        return scores

    def scored_in_groups(self, groups: list[list[Batch]]) -> _Scores:
        return self._in_groups(groups, _Scores(self._score, self._feeder.device))

    def recalibrated(self, groups: list[list[Batch]]) -> dict[str, Moments]:
        return self._in_groups(groups, _Inputs()).merged()

    def true_inputs(self, batches: list[Batch]) -> dict[str, Moments]:
        """What each layer is really given in test mode, while all keep their estimates."""
        inputs = _Inputs()
        self._passes.plain(batches, inputs)
        return inputs.merged()

    def _in_groups(self, groups: list[list[Batch]], observer: Watching) -> Watching:
        for group in groups:
            self._passes.exact(group, observer, self._order, Ranks())
        return observer


def _size(batches: list[Batch]) -> int:
    return sum(batch.size for batch in batches)


def _fitting(batches: list[Batch]) -> int:
    """How many of these samples one exact pass can hold."""
    return max(1, MOST_VALUES * _size(batches) // max(1, sum(batch.values for batch in batches)))


def diagnose(
    model: nn.Module,
    train_loader: Any,
    test_loader: Any,
    *,
    score: Score | None = None,
    forward: Forward | None = None,
    sample_size: int | None = None,
    large_batch: int | None = None,
    repair_layers: bool = True,
) -> Report:
    """Scores the model with each kind of statistics, and tries each cure on a copy of its estimates.

    The model stays as it is until the report's `apply` is called.

    Args:
        train_loader: Training batches, of the size that training used.
        test_loader: The batches to score, with their targets.
        score: `score(output, target)` in place of accuracy, for a batch or for each of its samples. Higher is better.
        forward: `forward(model, batch)` runs the model, where normscope cannot tell how.
        sample_size: How many samples to draw from each loader. The default is 1,024, or fewer if they are large.
        large_batch: The larger batch to recalibrate at. The default is 128, or four training batches if that is more.
        repair_layers: Whether to repair each layer alone and score again, which takes one pass for each layer.
    """
    check_model(model, forward)
    check_count("sample_size", sample_size)
    check_count("large_batch", large_batch)
    if score is not None and not callable(score):
        raise TypeError(f"`score` must be a function of (output, target), not {type(score).__name__}")
    layers = [layer for layer in find_normalizers(model) if layer.has_estimates]
    if not layers:
        raise ValueError("no normalizer of the model keeps running estimates, so they all act alike in both modes")
    limits = (sample_size or SAMPLE_SIZE, math.inf if sample_size else 4 * MOST_VALUES)
    sources = {"train_loader": train_loader, "test_loader": test_loader}
    sources = {name: take(source, name, *limits) for name, source in sources.items()}

    with sandbox(model), Recorder() as recorder:
        feeder = Feeder(model, forward)
        train, test = (feeder.batches(source, name) for name, source in sources.items())
        batch = train[0].size
        large = large_batch or max(min(max(LARGE_BATCH, 4 * batch), _fitting(train)), 2 * batch)
        passes = Passes(feeder, layers)
        probed = feeder.grouped(test, min(SAMPLE_SIZE, _fitting(test)))[0]
        probe = measure(passes, probed, recorder, Ranks())
        readings = probe.send(recorder, 0, 0, batch, [])
        trials = _Trials(passes, test, score, list(probe.sites))
        running = trials.scored({})

        def tried(batches: list[Batch], size: int) -> Cure:
            groups = feeder.grouped(batches, size)
            estimates = trials.recalibrated(groups)
            scores = trials.scored(estimates)
            return Cure(_size(groups[0]), batches is test, scores.mean, scores.error_from(running), estimates)

        def repaired(name: str, truth: Moments) -> Repair:
            scores = trials.scored({name: truth})
            sites = [site.name for (layer, _), site in probe.sites.items() if layer == name]
            shift = max((readings[f"esm_relative/{site}"] for site in sites), default=math.nan)
            return Repair(name, scores.mean, scores.error_from(running), shift)

        as_trained = feeder.grouped(test, batch)
        report = Report(
            score_name="accuracy" if score is None else "score",
            test_size=_size(test),
            running=running.mean,
            batch=trials.scored_in_groups(as_trained).mean,
            batch_size=_size(as_trained[0]),
            exact=trials.scored_by_call(probe.exact).mean,
            cures=[tried(train, batch), tried(train, large), tried(test, large)],
            shared=list(dict.fromkeys(name for name, index in probe.sites if index > 0)),
            readings=readings,
            _layers=layers,
        )
        if repair_layers:
            truths = trials.true_inputs(test if report.data_differs else train)
            report.repairs.extend(repaired(name, truth) for name, truth in truths.items())
            report.repairs.sort(key=lambda repair: math.inf if math.isnan(repair.score) else -repair.score)
    return report
