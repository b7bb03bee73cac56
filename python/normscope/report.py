"""What `diagnose` measured, in words and numbers, and the cure that follows from it."""

import math
import textwrap
from dataclasses import dataclass, field

import torch

from .moments import Moments
from .normalizers import Normalizer

LISTED_REPAIRS = 5


@dataclass(frozen=True)
class Cure:
    """A recalibration that was tried. `error` is the standard error of its gain over the running estimates."""

    batch_size: int
    uses_test_data: bool
    score: float
    error: float
    estimates: dict[str, Moments] = field(repr=False)

    @property
    def name(self) -> str:
        if self.uses_test_data:
            return f"adapt to the test data, at batch {self.batch_size}"
        return f"recalibrate on training data, at batch {self.batch_size}"


@dataclass(frozen=True)
class Repair:
    """The score when one layer alone has the true statistics of its input, and that layer's shift before."""

    layer: str
    score: float
    error: float
    esm_relative: float


def _gain(score: float, over: float) -> float:
    """Any number is better than NaN, which broken estimates give."""
    return -math.inf if math.isnan(score) else math.inf if math.isnan(over) else score - over


@dataclass(frozen=True, repr=False)
class Report:
    """Print it. `running`, `batch` and `exact` are the scores with those statistics."""

    score_name: str
    test_size: int
    running: float
    batch: float
    batch_size: int
    exact: float
    # At the training batch, at the large batch, and on the test data.
    cures: list[Cure]
    # The layers that are called more than once.
    shared: list[str]
    readings: dict[str, float]
    _layers: list[Normalizer]
    # The best first.
    repairs: list[Repair] = field(default_factory=list)

    @property
    def best(self) -> Cure | None:
        """The best cure that used training data only, if any scored higher than the model does now."""
        helpful = [cure for cure in self.cures if not cure.uses_test_data and _gain(cure.score, self.running) > 0]
        return max(helpful, key=lambda cure: cure.score, default=None)

    @property
    def data_differs(self) -> bool:
        """Whether adapting to the test data clearly helps, and gains over twice what training data does."""
        adapted = self.cures[-1]
        cured = _gain(self.best.score, self.running) if self.best else 0
        return self._is_clear(adapted) and _gain(adapted.score, self.running) > 2 * cured

    def apply(self) -> Cure | None:
        """Gives the model the estimates of `best`, and returns that cure. Without one, nothing changes."""
        if cure := self.best:
            with torch.no_grad():
                for layer in self._layers:
                    if moments := cure.estimates.get(layer.name):
                        layer.module.running_mean.copy_(moments.mean.view_as(layer.module.running_mean))
                        layer.module.running_var.copy_(moments.variance.view_as(layer.module.running_var))
        return cure

    def __repr__(self) -> str:
        def row(label: str, score: float, remark: str = "") -> str:
            return f"  {label:<46} {self._score(score):>9}  {remark}".rstrip()

        lines = [
            f"{self.score_name.capitalize()} on {self.test_size} test samples",
            row("with running estimates, as in eval()", self.running),
            row(f"with batch statistics, at batch {self.batch_size}", self.batch),
            row("with the test data's exact statistics", self.exact),
            "",
            "Cures, each tried on a copy",
        ]
        for cure in self.cures:
            remark = "  (uses test data)" if cure.uses_test_data else "  (best)" if cure is self.best else ""
            lines.append(row(cure.name, cure.score, self._change(cure) + remark))
        if self.repairs:
            data = "test" if self.data_differs else "training"
            lines += ["", f"One layer repaired alone, from {data} data: the best of {len(self.repairs)}"]
            for repair in self.repairs[:LISTED_REPAIRS]:
                lines.append(row(repair.layer, repair.score, f"{self._change(repair)}  ESM {repair.esm_relative:.2f}"))
        for paragraph in self._conclusions():
            lines += ["", textwrap.fill(paragraph, 100, break_long_words=False)]
        return "\n".join(lines)

    def _is_clear(self, trial: Cure | Repair) -> bool:
        return _gain(trial.score, self.running) > (0 if math.isnan(trial.error) else 2 * trial.error)

    def _score(self, value: float) -> str:
        return f"{value:.1%}" if self.score_name == "accuracy" else f"{value:.4g}"

    def _change(self, trial: Cure | Repair) -> str:
        scale, form = (100, ".1f") if self.score_name == "accuracy" else (1, ".3g")
        margin = "" if math.isnan(trial.error) else f" +/- {2 * trial.error * scale:{form}}"
        return f"{(trial.score - self.running) * scale:+{form}}{margin}"

    def _conclusions(self) -> list[str]:
        small, large, adapted = self.cures
        best, found = self.best, []
        if best and self._is_clear(best):
            if best is large and _gain(large.score, self.running) > 2 * _gain(small.score, self.running):
                cause = (
                    f"The training batch of {small.batch_size} is too small to estimate from: recalibrating at that "
                    f"size gives {self._score(small.score)}, and at {large.batch_size} gives {self._score(large.score)}."
                )
            else:
                cause = "The running estimates do not fit the present weights and the training data."
            found.append(f"{cause} report.apply() takes the {self.score_name} to {self._score(best.score)}.")
        else:
            effect = "would make a change that may be chance" if best else "changes nothing"
            found.append(f"No recalibration on training data clearly helps, so report.apply() {effect}.")
        if self.data_differs:
            found.append(
                f"Statistics from the test data reach {self._score(adapted.score)}, so the two kinds of data differ. "
                "Check that both are preprocessed alike. That score has seen the test data, and is not a fair one."
            )
        if self.shared:
            names = ", ".join(self.shared[:3]) + (f" and {len(self.shared) - 3} more" if self.shared[3:] else "")
            found.append(
                f"One set of estimates serves several calls in {names}. With a set for each call, the test data's "
                f"statistics give {self._score(self.exact)}, and with one set {self._score(adapted.score)}. If that "
                "gap matters, give each call its own layer, or convert the layer to a batch-free normalizer."
            )
        cure = adapted if self.data_differs else best
        if self.repairs and cure and self._is_clear(cure):
            top = self.repairs[0]
            if self._is_clear(top) and 2 * _gain(top.score, self.running) >= _gain(cure.score, self.running):
                found.append(f"Repairing {top.layer} alone gives at least half of the gain.")
            else:
                found.append("No layer alone gives half of the gain, so the fault is spread over several.")
        return found
