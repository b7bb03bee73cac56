"""The network families, built from one kind of layer: convolution, then normalizer."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from normalizers import BatchNorm, NormSpec, build_norm

BOTTLENECK_EXPANSION = 4
WS_EPS = 1e-5

# Called with a layer's index, its convolution's output and the input of the ReLU that follows it.
Observer = Callable[[int, Tensor, Tensor], None]


def enlarge(x: Tensor, factor: int, size: torch.Size) -> Tensor:
    """Repeats each value, and crops what an odd size leaves over."""
    if factor > 1:
        x = F.interpolate(x, scale_factor=factor, mode="nearest")
    return x if x.shape[2:] == size else x[:, :, : size[0], : size[1]]


class Layer(nn.Module):
    def __init__(self, index: int, conv: nn.Conv2d, spec: NormSpec, settings: dict) -> None:
        super().__init__()
        nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
        self.index = index
        self.conv = conv
        self.ws = spec.ws
        self.settings = settings
        self.norm = build_norm(spec, conv.out_channels, settings)
        # Kept under a normalizer that has no estimates, for a swap to one that has.
        self.spare_estimates = (torch.zeros(conv.out_channels), torch.ones(conv.out_channels))

    def estimates(self) -> tuple[Tensor, Tensor]:
        if isinstance(self.norm, BatchNorm):
            return self.norm.running_mean, self.norm.running_var
        return self.spare_estimates

    def swap(self, spec: NormSpec) -> None:
        """A kept parameter stays the same object, so the optimizer's state follows it."""
        kept = {role: getattr(self.norm, name) for role, name in self.norm.named_roles().items()}
        estimates = self.estimates()
        self.ws, self.norm = spec.ws, build_norm(spec, self.conv.out_channels, self.settings)
        for role, name in self.norm.named_roles().items():
            if role in kept and kept[role].shape == getattr(self.norm, name).shape:
                setattr(self.norm, name, kept[role])
        for new, old in zip(self.estimates(), estimates):
            new.copy_(old)

    def convolve(self, x: Tensor) -> Tensor:
        weight = self.conv.weight
        if self.ws:
            var, mean = torch.var_mean(weight, (1, 2, 3), correction=1, keepdim=True)
            weight = (weight - mean) * torch.rsqrt(var + WS_EPS)
        return F.conv2d(x, weight, None, self.conv.stride, self.conv.padding, 1, self.conv.groups)

    def forward(self, x: Tensor, observe: Observer | None, skip: Tensor | None = None, relu: bool = True) -> Tensor:
        raw = self.convolve(x)
        tracks = self.training and self.settings["update_estimates"] and self.settings["changes"]
        if tracks and not isinstance(self.norm, BatchNorm):
            F.batch_norm(raw.detach(), *self.spare_estimates, training=True, momentum=self.settings["stat_momentum"])
        y = self.norm(raw) if skip is None else self.norm(raw) + skip
        if observe:
            observe(self.index, raw, y)
        return y.relu() if relu else y


class Network(nn.Module):
    """`layers` holds the main path in order of depth; `shortcuts` the projections of residual blocks."""

    def __init__(self, settings: dict, image: tuple[int, int, int], classes: int, masks: bool = False) -> None:
        super().__init__()
        self.settings = settings
        self.masks = masks
        self.layers = nn.ModuleList()
        self.shortcuts = nn.ModuleList()
        self.blocks: list[tuple[list[Layer], Layer | None]] = []
        self.residual = settings["net"] in ("resnet", "bottleneck")
        channels, height, width = image
        self.channels = channels * height * width if settings["net"] == "mlp" else channels
        if self.residual:
            self.add_layer(settings["widths"][0], 3, settings["stem_stride"])
        for stage, stage_width in enumerate(settings["widths"]):
            for block in range(settings["blocks"]):
                self.add_block(stage_width, stride=2 if stage > 0 and block == 0 else 1)
        self.decoder: list[list[Layer]] = []
        for skip_width in reversed(settings["widths"][:-1]) if settings["net"] == "unet" else []:
            self.channels += skip_width
            self.decoder.append([self.add_layer(skip_width, 3) for _ in range(settings["blocks"])])
        self.head = nn.Linear(self.channels, classes)
        for path, _ in self.blocks if settings["zero_init_residual"] and self.residual else []:
            nn.init.zeros_(path[-1].norm.weight)
        nn.init.zeros_(self.head.bias)

    def norm_at(self, index: int) -> NormSpec:
        names = self.settings["norm"]
        return NormSpec.parse(names[index % len(names)])

    def is_batch_free(self, index: int) -> bool:
        """XBNBlock: the stem, and one place in each chosen bottleneck."""
        settings = self.settings
        if settings["xbn"] == "none" or index == 0:
            return settings["xbn"] != "none"
        block, place = divmod(index - 1, 3)
        in_stage = not settings["xbn_stages"] or block // settings["blocks"] + 1 in settings["xbn_stages"]
        return settings["xbn"] == f"p{place + 1}" and block % settings["xbn_every"] == 0 and in_stage

    def main_norm_at(self, index: int) -> NormSpec:
        return NormSpec.parse(self.settings["xbn_norm"]) if self.is_batch_free(index) else self.norm_at(index)

    def swap(self, names: list[str]) -> None:
        self.settings = self.settings | {"norm": names}
        for layer in self.layers:
            layer.swap(self.main_norm_at(layer.index))
        for path, shortcut in self.blocks:
            if shortcut:
                shortcut.swap(self.norm_at(path[-1].index))

    def add_layer(self, channels: int, kernel: int, stride: int = 1, groups: int = 1) -> Layer:
        index = len(self.layers)
        conv = nn.Conv2d(self.channels, channels, kernel, stride, kernel // 2, groups=groups, bias=False)
        self.layers.append(Layer(index, conv, self.main_norm_at(index), self.settings))
        self.channels = channels
        return self.layers[-1]

    def add_block(self, width: int, stride: int) -> None:
        inputs = self.channels
        match self.settings["net"]:
            case "mlp":
                path = [self.add_layer(width, 1)]
            case "plain" | "unet":
                path = [self.add_layer(width, 3, stride if self.layers else self.settings["stem_stride"])]
            case "resnet":
                path = [self.add_layer(width, 3, stride), self.add_layer(width, 3)]
            case "bottleneck":
                path = [
                    self.add_layer(width, 1),
                    self.add_layer(width, 3, stride, self.settings["cardinality"]),
                    self.add_layer(width * BOTTLENECK_EXPANSION, 1),
                ]
            case other:
                raise ValueError(f"unknown net {other!r}")
        shortcut = None
        if self.residual and (stride > 1 or inputs != self.channels):
            conv = nn.Conv2d(inputs, self.channels, 1, stride, bias=False)
            shortcut = Layer(len(self.shortcuts), conv, self.norm_at(path[-1].index), self.settings)
            self.shortcuts.append(shortcut)
        self.blocks.append((path, shortcut))

    def forward(self, x: Tensor, observe: Observer | None = None) -> Tensor:
        size, outputs = x.shape[2:], []
        if self.settings["net"] == "mlp":
            x = x.flatten(1)[:, :, None, None]
        if self.residual:
            x = self.layers[0](x, observe)
        for path, shortcut in self.blocks:
            skip = None
            if self.residual:
                skip = shortcut(x, None, relu=False) if shortcut else x
            for layer in path[:-1]:
                x = layer(x, observe)
            x = path[-1](x, observe, skip)
            outputs.append(x)
        stage_outputs = outputs[self.settings["blocks"] - 1 :: self.settings["blocks"]]
        for path, across in zip(self.decoder, reversed(stage_outputs[:-1])):
            x = torch.cat([enlarge(x, 2, across.shape[2:]), across], 1)
            for layer in path:
                x = layer(x, observe)
        if not self.masks:
            return self.head(x.mean((2, 3)))
        stride = self.settings["stem_stride"] * 2 ** (len(stage_outputs) - 1 - len(self.decoder))
        return enlarge(self.head(x.movedim(1, 3)).movedim(3, 1), stride, size)
