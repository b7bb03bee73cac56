"""`convert` changes the layers that it is asked to, and keeps all else."""

import copy
import pickle
import runpy

import pytest
import timm
import torch
import torch.nn.functional as F
import torchvision
from safetensors.torch import load_file
from torch import nn

import normscope
from normscope.layers import StandardizedConv2d
from normscope.normalizers import find_normalizers
from support import command, fashion, small_net, state_of

NAMES = (
    "bn,ln,in,gn:2+ws,sn,sn-micro,bcn:2,bcn-micro:2,fixed,ghost:2,rms,ibn,none,ln-pixel,rms-pixel,renorm,"
    "gn:2/bn,none/in,in~gn:2~ln~bn+ws"
).split(",")


def norms(model):
    return {layer.name: layer.norm for layer in find_normalizers(model)}


def standardized(model):
    return [name for name, module in model.named_modules() if isinstance(module, StandardizedConv2d)]


def test_each_name_gives_the_layer_that_the_trainer_exports(tmp_path):
    nets = []
    for folder, names in ((tmp_path / "bn", "bn"), (tmp_path / "all", ",".join(NAMES))):
        command(
            "run",
            f"#steps=3&widths=8&blocks={len(NAMES)}&probe_size=8&norm={names}",
            "--out",
            folder,
            "--backend",
            "cpu",
        )
        nets.append(runpy.run_path(str(folder / "run/model.py"))["Net"]())
    for index, name in enumerate(NAMES):
        normscope.convert(nets[0], name, only=f"layers.{index}.norm")
    for net in nets:
        net.load_state_dict(load_file(tmp_path / "all/run/weights.safetensors"))
    images = fashion("test", 4)[0]
    for mode in (True, False):
        assert torch.equal(*(net.train(mode)(images) for net in nets))


@pytest.mark.parametrize("name", NAMES)
def test_scale_shift_device_type_and_mode_are_kept(device, name):
    model = small_net().to(device, torch.float64)
    scale, shift = (nn.init.normal_(tensor).clone() for tensor in model[8].parameters())
    model[8].eval().bias.requires_grad = False
    new = normscope.convert(model, name)[8]
    prefix = "batch_" if name.startswith("bcn") else ""
    assert torch.equal(getattr(new, f"{prefix}weight"), scale) and torch.equal(getattr(new, f"{prefix}bias"), shift)
    assert (new.training, model[1].training, getattr(new, f"{prefix}bias").requires_grad) == (False, True, False)
    assert {(t.device.type, t.dtype) for t in model.state_dict().values() if t.is_floating_point()} == {
        (device, torch.float64)
    }


@pytest.mark.parametrize("name", NAMES)
def test_each_layer_trains_under_autocast(device, name):
    model = normscope.convert(small_net().to(device), name)
    with torch.autocast(device, torch.bfloat16):
        model(fashion("train", 4)[0].to(device)).float().square().mean().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_frozen_layers_become_bn_that_computes_the_same():
    model = torchvision.models.resnet18(norm_layer=torchvision.ops.FrozenBatchNorm2d).double().eval()
    for buffer in model.buffers():
        buffer.uniform_(0.5, 1)
    x = torch.randn(2, 3, 32, 32).double()
    expected = model(x)
    torch.testing.assert_close(normscope.convert(model, "bn")(x), expected)
    assert type(model.bn1) is nn.BatchNorm2d and model.bn1.weight.requires_grad


def test_a_fused_activation_is_kept_through_copies_and_further_changes():
    model = nn.Sequential(timm.layers.BatchNormAct2d(8, act_layer=nn.SiLU))
    x = torch.randn(2, 8, 3, 3)
    normscope.convert(normscope.convert(model, "sn"), "gn:2")
    assert list(model.state_dict()) == ["0.weight", "0.bias"]
    for same in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        torch.testing.assert_close(same(x), F.silu(F.group_norm(x, 2)))
    torch.testing.assert_close(torch.compile(model, backend="aot_eager", fullgraph=True)(x), model(x))


@pytest.mark.parametrize(
    ("old", "shape", "name", "expected"),
    [
        (nn.BatchNorm1d(8), (4, 8), "ln-pixel", lambda x: F.layer_norm(x, (8,))),
        (nn.BatchNorm3d(8), (4, 8, 2, 3, 2), "gn:2/gn:2", lambda x: F.group_norm(x, 2)),
        (nn.LayerNorm(8), (4, 5, 8), "rms-pixel", lambda x: F.rms_norm(x, (8,), eps=1e-5)),
        (nn.LayerNorm(8), (4, 5, 8), "bn", lambda x: nn.BatchNorm1d(8)(x.mT).mT),
        (nn.GroupNorm(2, 8), (4, 8, 5), "bn", nn.BatchNorm1d(8)),
    ],
)
def test_inputs_that_are_not_images(old, shape, name, expected):
    x = torch.randn(shape)
    torch.testing.assert_close(normscope.convert(old, name)(x), expected(x))


def test_only_and_weight_standardization():
    model = timm.create_model("resnet18d")
    with pytest.warns(UserWarning, match="pretrained model .* needs retraining"):
        normscope.convert(model, "GroupNorm:32+ws", only=["layer4.*", "bn1"])
    changed = ["bn1", "layer4.0.bn1", "layer4.0.bn2", "layer4.0.downsample.2", "layer4.1.bn1", "layer4.1.bn2"]
    assert [name for name, norm in norms(model).items() if norm != "bn"] == changed
    convolutions = [
        "conv1.6",
        "layer4.0.conv1",
        "layer4.0.conv2",
        "layer4.0.downsample.1",
        "layer4.1.conv1",
        "layer4.1.conv2",
    ]
    assert standardized(model) == convolutions
    assert standardized(normscope.convert(model, "gn:32", only="layer4")) == ["conv1.6"]


def test_weight_standardization_follows_the_data_and_keeps_a_bias():
    class Crossed(nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b = nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect"), nn.Conv2d(4, 4, 1)
            self.after_a, self.after_b = nn.BatchNorm2d(4), nn.BatchNorm2d(4)

        def forward(self, x):
            return self.after_b(self.b(self.after_a(self.a(x))))

    model, x = Crossed(), torch.randn(2, 4, 5, 5)
    plain = copy.deepcopy(model.a)
    assert standardized(normscope.convert(model, "gn:2+ws", only="after_a")) == ["a"]
    variance, mean = torch.var_mean(plain.weight.data, (1, 2, 3), keepdim=True)
    plain.weight.data = (plain.weight.data - mean) / (variance + 1e-5).sqrt()
    torch.testing.assert_close(model.a(x), plain(x))


@pytest.mark.parametrize(
    ("make", "place", "stem"),
    [
        (torchvision.models.resnet50, 1, ["bn1"]),
        (torchvision.models.resnext50_32x4d, 2, ["bn1"]),
        (lambda: timm.create_model("resnext50_32x4d"), 3, ["bn1"]),
        (lambda: timm.create_model("resnet50d"), 2, ["conv1.1", "conv1.4", "bn1"]),
    ],
)
def test_xbn_takes_the_stem_and_one_place_in_each_bottleneck(make, place, stem):
    model = normscope.convert(make(), xbn=f"p{place}", xbn_norm="gn:16")
    blocks = [
        f"layer{stage + 1}.{block}.bn{place}" for stage, count in enumerate([3, 4, 6, 3]) for block in range(count)
    ]
    assert {name: norm for name, norm in norms(model).items() if norm != "bn"} == dict.fromkeys(stem + blocks, "gn:16")
    assert model(torch.randn(2, 3, 32, 32)).isfinite().all()


def test_xbn_picks_the_blocks_that_the_trainer_picks(tmp_path):
    keys = "net=bottleneck&widths=8,8,8,8&blocks=3&xbn=p3&xbn_every=2&xbn_stages=2,3"
    command("run", f"#steps=1&probe_size=8&norm=bn&{keys}", "--out", tmp_path, "--backend", "cpu")
    trained = norms(runpy.run_path(str(tmp_path / "run/model.py"))["Net"]())
    model = nn.ModuleDict({"body": torchvision.models.ResNet(torchvision.models.resnet.Bottleneck, [3] * 4)})
    converted = norms(normscope.convert(model, xbn="p3", xbn_norm="gn:4", xbn_every=2, xbn_stages=[2, 3]))
    main_path = [norm for name, norm in converted.items() if "downsample" not in name]
    assert main_path == [norm for name, norm in trained.items() if name.startswith("layers.")]


def test_a_shared_layer_stays_shared():
    shared = nn.BatchNorm2d(4)
    model = normscope.convert(nn.Sequential(shared, shared), "gn:2", only="0#2")
    assert model[0] is model[1] and isinstance(model[0], nn.GroupNorm)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"norm": "gn:16"}, "1: .*8 channels do not split into 16 groups"),
        ({"norm": "grup"}, "Did you mean `gn`"),
        ({"norm": "gn", "only": ["8", "layer4.*"]}, "matches none"),
        ({"xbn": "p2"}, "each bottleneck"),
        ({"xbn": "p4"}, "p1, p2, p3"),
        ({}, "say what to change"),
    ],
)
def test_a_refusal_changes_nothing(options, message):
    model = small_net()
    before = state_of(model), repr(model)
    with pytest.raises(ValueError, match=message):
        normscope.convert(model, **options)
    assert (state_of(model), repr(model)) == before
