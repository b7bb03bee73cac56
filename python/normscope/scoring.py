"""Scores a model's output against class labels, where it has that form."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .moments import widened


def classification(output: Any, labels: Any) -> Tensor | None:
    """For each sample, as three rows: its right answers, its summed loss, and its number of labels.

    It takes logits of (N, classes, ...) and labels of (N, ...). Labels that are no class, such as -100, do not count.
    """
    if isinstance(output, Mapping):
        output = output.get("logits", output.get("out"))
    elif isinstance(output, (list, tuple)) and output:
        output = output[0]
    if not (isinstance(output, Tensor) and isinstance(labels, Tensor)) or labels.is_floating_point():
        return None
    if output.ndim < 2 or output.shape[1] < 2 or labels.shape != output.shape[:1] + output.shape[2:]:
        return None
    labels = labels.to(output.device, torch.int64)
    counts = (labels >= 0) & (labels < output.shape[1])
    losses = F.cross_entropy(widened(output), labels.where(counts, -100), reduction="none")
    rows = torch.stack([output.argmax(1) == labels, losses, counts])
    return rows.reshape(3, len(labels), -1).sum(2).cpu().double()
