"""Measures the channel statistics of every call of every normalizer, in the form that the record takes."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from .batches import Batch
from .building import build
from .lockstep import Call
from .moments import Moments, scatter
from .normalizers import Normalizer
from .passes import Observer, Passes
from .ranks import Ranks
from .recorder import Recorder, finite_or_none
from .scoring import classification


@dataclass
class _Tally:
    """What one pass saw at one call, with an entry for each batch."""

    channels: int = 0
    samples: int = 0
    inputs: list[Moments] = field(default_factory=list)
    normalized: list[Moments] = field(default_factory=list)
    firing: list[Tensor] = field(default_factory=list)
    scatter: list[Tensor] = field(default_factory=list)

    def add(self, other: "_Tally") -> None:
        self.channels = other.channels
        self.samples += other.samples
        for name in ("inputs", "normalized", "firing", "scatter"):
            getattr(self, name).extend(getattr(other, name))

    def rows(self) -> Tensor:
        inputs, normalized = Moments.merged(self.inputs), Moments.merged(self.normalized)
        firing = torch.stack(self.firing).sum(0).double() / inputs.count
        return torch.stack([firing, inputs.mean, inputs.variance, normalized.mean, normalized.variance])


class _Tallying(Observer):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.tallies: dict[Call, _Tally] = defaultdict(_Tally)
        self.scores: list[Tensor | None] = []

    def enter(self, layer: Normalizer, call: Call, x: Tensor, own: Moments) -> None:
        tally = self.tallies[call]
        tally.channels = x.shape[1]
        tally.samples += len(x)
        tally.inputs.append(own)
        tally.normalized.append(self._normalized(layer, x, own))

    def skip(self, call: Call, channels: int) -> None:
        self.tallies[call].channels = channels

    def met(self, call: Call, samples: tuple[Tensor, Tensor], positions: int, whole: Moments) -> None:
        self.tallies[call].scatter.append(scatter(*samples, positions, whole))

    def leave(self, call: Call, y: Tensor) -> None:
        self.tallies[call].firing.append((y > 0).sum(2, dtype=torch.int32).sum(0).cpu())

    def finish(self, batch: Batch, output: Any) -> None:
        found = classification(output, batch.target)
        self.scores.append(None if found is None else found.sum(1))

    def merge_ranks(self, ranks: Ranks) -> None:
        shares = ranks.gather((self.tallies, self.scores))
        self.tallies, self.scores = defaultdict(_Tally), []
        for tallies, scores in shares:
            self.scores += scores
            for call, tally in tallies.items():
                self.tallies[call].add(tally)

    def accuracy_and_loss(self) -> list[float]:
        found = [score for score in self.scores if score is not None]
        if len(found) < len(self.scores):
            return []
        totals = torch.stack(found).sum(0)
        return list((totals[:2] / totals[2]).tolist())

    def _normalized(self, layer: Normalizer, x: Tensor, own: Moments) -> Moments:
        """Before the scale and shift. They cannot be undone from the output, since a scale may be 0."""
        if layer.norm == "bn":
            mean, variance = _estimates(layer, own)
            spread = variance + layer.eps
            return Moments(own.count, (own.mean - mean) / spread.sqrt(), own.variance / spread)
        plain = build(self._recorder.constructor(layer.norm, x.shape[1], _sayable(layer.eps), 0.1)).to(x).eval()
        for name, tensor in plain.state_dict().items():
            if name not in ("weight", "bias", "num_batches_tracked"):
                tensor.copy_(getattr(layer.module, name).reshape(tensor.shape))
        return Moments.of(plain(x[..., None])[..., 0])


def _sayable(eps: float) -> float:
    """Some frozen BN layers have an eps of 0, below which no deviation could be floored."""
    return max(eps, 1e-20)


def _estimates(layer: Normalizer, inputs: Moments) -> list[Tensor]:
    if layer.has_estimates:
        return [values.cpu().double() for values in layer.estimates()]
    if layer.norm == "bn":  # It tracks nothing, and so is never wrong.
        return [inputs.mean, inputs.variance]
    return [torch.zeros_like(inputs.mean), torch.ones_like(inputs.mean)]


@dataclass(frozen=True)
class Site:
    """One call of a layer."""

    name: str
    header: dict[str, Any]
    rows: Tensor


@dataclass(frozen=True)
class Probe:
    size: int
    scores: dict[str, float | None]
    # In running order.
    sites: dict[Call, Site]
    exact: dict[Call, Moments]

    def with_sites_of(self, earlier: "Probe") -> "Probe":
        """A record holds the same sites throughout, though a model may take another path at each probe."""
        sites = {
            call: replace(self.sites[call], name=old.name)
            if call in self.sites
            else replace(old, rows=old.rows * math.nan)
            for call, old in earlier.sites.items()
        }
        return replace(self, sites=sites)

    def send(self, recorder: Recorder, step: int, images: int, batch: int, losses: list[Any]) -> dict[str, float]:
        header = {"step": step, "images": images, "batch": batch, "probe_size": self.size, "losses": losses}
        sites = [{"name": site.name, **site.header} for site in self.sites.values()]
        rows = [site.rows for site in self.sites.values()]
        return recorder.probe(header | {"scores": self.scores, "sites": sites}, rows)


def _site(name: str, layer: Normalizer, running: _Tally, exact: _Tally | None) -> Site:
    # What was not measured stays NaN, as when a detector's later layers run in one pass and not in the other.
    rows = torch.full((14, running.channels), math.nan, dtype=torch.float32, device="cpu")
    pixels = 0
    if running.inputs:
        inputs = Moments.merged(running.inputs)
        rows[:5], rows[10:12] = running.rows(), torch.stack(_estimates(layer, inputs))
        pixels = round(inputs.count / running.samples)
    if exact and exact.inputs:
        rows[5:10] = exact.rows()
        rows[12:] = sum(exact.scatter) * exact.samples / max(exact.samples - 1, 1)
    header = {"norm": layer.norm, "channels": running.channels, "eps": _sayable(layer.eps), "pixels": pixels}
    for key, weights in zip(("mean_weights", "variance_weights"), layer.switch_weights()):
        header[key] = [finite_or_none(weight) for weight in weights]
    return Site(name, header, rows)


def measure(passes: Passes, batches: list[Batch], recorder: Recorder, ranks: Ranks) -> Probe:
    """Use it inside a sandbox."""
    layers = {layer.name: layer for layer in passes.layers}
    if ranks.count > 1:
        # Each rank's estimates have moved by its own last batch. The first rank's are the ones that are kept.
        own = {name: [t.cpu() for t in layer.estimates()] for name, layer in layers.items() if layer.has_estimates}
        for name, estimates in ranks.first(own).items():
            layers[name].use_estimates(*estimates)

    running = exact = _Tallying(recorder)
    passes.plain(batches, running)
    running.merge_ranks(ranks)
    if not running.tallies:
        raise ValueError("none of the model's normalizers ran in test mode")
    settled = {}
    if any(layers[name].has_estimates for name, _ in running.tallies):
        exact = _Tallying(recorder)
        settled = passes.exact(batches, exact, list(running.tallies), ranks)
        exact.merge_ranks(ranks)

    repeated = {name for name, index in running.tallies if index > 0}
    sites = {}
    for call, tally in running.tallies.items():
        name, index = call
        label = f"{name}#{index + 1}" if name in repeated else name
        sites[call] = _site(label, layers[name], tally, exact.tallies.get(call))

    scores = dict(zip(["test_accuracy", "test_loss"], running.accuracy_and_loss()))
    scores.update(zip(["test_accuracy_exact"], exact.accuracy_and_loss()))
    size = sum(ranks.gather(sum(batch.size for batch in batches)))
    return Probe(size, {name: finite_or_none(value) for name, value in scores.items()}, sites, settled)
