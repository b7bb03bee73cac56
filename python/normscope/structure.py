"""Reads a model's structure: which convolution feeds a normalizer, and where XBNBlock goes."""

import re
from collections.abc import Iterable
from itertools import pairwise

from torch import fx, nn

from .normalizers import Normalizer
from .sandbox import sandbox
from .wrappers import named_modules

XBN_PLACES = {"p1": "bn1", "p2": "bn2", "p3": "bn3"}
BLOCK_NAME = re.compile(r"(?P<net>(?:.*\.)?)layer(?P<stage>\d+)\.\d+")


class _OneLevel(fx.Tracer):
    """A whole detector cannot be traced, but nearly every block can, if its children stay closed."""

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return True


def _links(parent: nn.Module) -> list[tuple[nn.Module, nn.Module]]:
    """Pairs of modules of which the first one's output is the second one's input."""
    try:
        nodes = _OneLevel().trace(parent).nodes
    except Exception:  # Its forward pass depends on the data, so the order of its children has to do.
        return list(pairwise(parent.children()))
    calls = {node: parent.get_submodule(node.target) for node in nodes if node.op == "call_module"}
    return [(calls[source], calls[node]) for node in calls for source in node.all_input_nodes[:1] if source in calls]


def feeding_convolutions(model: nn.Module, layers: list[Normalizer]) -> dict[Normalizer, nn.Module]:
    by_module = {layer.module: layer for layer in layers}

    def holds_layer(module: nn.Module) -> bool:
        is_list = (nn.ModuleList, nn.ModuleDict)
        return any(
            child in by_module or isinstance(child, is_list) and holds_layer(child) for child in module.children()
        )

    found: dict[Normalizer, nn.Module] = {}
    with sandbox(model):
        # Parents come last, so that what their forward passes show overrules the order within a list.
        for parent in filter(holds_layer, reversed(list(model.modules()))):
            for source, target in _links(parent):
                while isinstance(source, nn.Sequential) and len(source) > 0:
                    source = source[-1]
                if target in by_module and isinstance(source, nn.Conv2d):
                    found[by_module[target]] = source
    return found


def xbn_places(
    model: nn.Module, layers: list[Normalizer], xbn: str, every: int, stages: Iterable[int] | None
) -> list[Normalizer]:
    """In each ResNet within the model, as torchvision and timm name its parts. Shortcuts are left alone."""
    place = XBN_PLACES.get(xbn.lower())
    if place is None:
        raise ValueError(f"`xbn` must be one of {', '.join(XBN_PLACES)}, not {xbn!r}")
    by_name = {layer.name: layer for layer in layers}
    nets: dict[str, list[tuple[str, int]]] = {}
    for name, _ in named_modules(model):
        if (block := BLOCK_NAME.fullmatch(name)) and all(f"{name}.{norm}" in by_name for norm in XBN_PLACES.values()):
            nets.setdefault(block["net"], []).append((name, int(block["stage"])))
    if not nets:
        raise ValueError(
            "`xbn` places a layer in each bottleneck, so it needs a ResNet-50 or deeper, or a ResNeXt, from "
            'torchvision or timm. For other models, name the layers: norm="gn:32", only=["bn1", "*.bn2"]'
        )
    present = {stage for blocks in nets.values() for _, stage in blocks}
    wanted = present if stages is None else set(stages)
    if missing := wanted - present:
        raise ValueError(f"`xbn_stages`: there is no stage {missing.pop()!r}; this network has {len(present)}")
    chosen = []
    for net, blocks in nets.items():
        # timm's deep stems have more normalizers inside `conv1`.
        chosen += [layer for layer in layers if layer.name == f"{net}bn1" or layer.name.startswith(f"{net}conv1.")]
        chosen += [by_name[f"{name}.{place}"] for name, stage in blocks[::every] if stage in wanted]
    return chosen
