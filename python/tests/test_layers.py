"""`watch` finds each kind of normalizer, and measures what it computes."""

import pytest
import timm.layers
import torch
import torch.nn.functional as F
import torchvision
from torch import nn

import normscope
from normscope.normalizers import find_normalizers
from support import assert_close, readings_of, sites

IMAGES, TOKENS = (6, 8, 8, 8), (6, 5, 8)
# A layer, its name in normscope, its input's shape, and the channel axis. Sizes are alike so that none gives it away.
LAYERS = [
    (nn.BatchNorm1d(8), "bn", (6, 8), 1),
    (nn.BatchNorm1d(8), "bn", (6, 8, 5), 1),
    (nn.BatchNorm2d(8, affine=False), "bn", IMAGES, 1),
    (nn.BatchNorm2d(8, track_running_stats=False), "bn", IMAGES, 1),
    (nn.BatchNorm3d(8), "bn", (6, 8, 2, 3, 4), 1),
    (nn.SyncBatchNorm(8), "bn", IMAGES, 1),
    (torchvision.ops.FrozenBatchNorm2d(8), "bn", IMAGES, 1),
    (timm.layers.BatchNormAct2d(8, apply_act=False), "bn", IMAGES, 1),
    (timm.layers.norm_act.FrozenBatchNormAct2d(8, apply_act=False), "bn", IMAGES, 1),
    (timm.layers.SyncBatchNormAct(8), "bn", IMAGES, 1),
    (nn.GroupNorm(2, 8), "gn:2", IMAGES, 1),
    (timm.layers.GroupNormAct(8, 4, apply_act=False), "gn:4", IMAGES, 1),
    (timm.layers.GroupNorm1(8), "ln", IMAGES, 1),
    (nn.InstanceNorm1d(8), "in", (6, 8, 5), 1),
    (nn.InstanceNorm2d(8), "in", (8, 8, 8), 0),
    (nn.InstanceNorm3d(8, track_running_stats=True), "bn", (6, 8, 2, 3, 4), 1),
    (nn.LayerNorm(8), "ln-pixel", TOKENS, 2),
    (nn.LayerNorm((8, 8, 8)), "ln", IMAGES, 1),
    (timm.layers.LayerNorm2d(8), "ln-pixel", IMAGES, 1),
    (timm.layers.LayerNormAct2d(8, apply_act=False), "ln-pixel", IMAGES, 1),
    (torchvision.models.convnext.LayerNorm2d(8), "ln-pixel", IMAGES, 1),
    (nn.RMSNorm(8), "rms-pixel", TOKENS, 2),
    (timm.layers.RmsNorm(8), "rms-pixel", IMAGES, 3),
    (timm.layers.RmsNorm2d(8), "rms-pixel", IMAGES, 1),
]


def uneven(shape, axis):
    """Each channel has its own mean and deviation."""
    return (torch.randn(shape).movedim(axis, -1) * (0.5 + torch.rand(8)) + torch.randn(8)).movedim(-1, axis)


@pytest.mark.parametrize(("layer", "norm", "shape", "axis"), LAYERS, ids=[type(row[0]).__name__ for row in LAYERS])
def test_each_type_is_measured_along_its_channels(tmp_path, device, layer, norm, shape, axis):
    model, x = nn.Sequential(layer).to(device), uneven(shape, axis).to(device)
    if getattr(layer, "running_mean", None) is not None:
        layer.running_mean.normal_()
    assert [found.norm for found in find_normalizers(model)] == [norm]
    readings = readings_of(model, x, tmp_path)
    # Its scale and shift are still 1 and 0.
    z = model.eval()(x).detach().movedim(axis, 0).flatten(1)
    assert readings["sigma_mu/0"] == pytest.approx(z.mean(1).std(correction=0).item(), abs=1e-5)
    assert readings["sigma_sigma/0"] == pytest.approx(z.std(1, correction=0).log().std(correction=0).item(), abs=1e-5)
    assert readings["proximity/0"] == pytest.approx(
        (1 - 2 * (z > 0).float().mean(1)).clamp_min(0).mean().item(), abs=1e-6
    )


@pytest.mark.parametrize("fused", [timm.layers.BatchNormAct2d(8), timm.layers.GroupNormAct(8, 2)], ids=["bn", "gn"])
def test_a_fused_activation_and_a_zero_scale_hide_nothing(tmp_path, fused):
    plain = nn.GroupNorm(2, 8) if isinstance(fused, nn.GroupNorm) else nn.BatchNorm2d(8)
    x = uneven(IMAGES, 1)
    expected = readings_of(nn.Sequential(plain), x, tmp_path)
    assert_close(readings_of(nn.Sequential(fused), x, tmp_path), expected)
    nn.init.zeros_(fused.weight)
    readings = readings_of(nn.Sequential(fused), x, tmp_path)
    assert (readings["dead_fraction/0"], readings["statdiff/0"]) == (1, expected["statdiff/0"])


def test_another_type_can_be_registered(tmp_path):
    class Own(nn.Module):
        variance_epsilon = 1e-3

        def forward(self, x):
            return F.rms_norm(x, (8,), eps=self.variance_epsilon)

    x = uneven(TOKENS, 2)
    with pytest.warns(RuntimeWarning, match="no normalizer of a known type"):
        assert readings_of(nn.Sequential(Own()), x, tmp_path) == {}
    normscope.register(Own, "rms-pixel", channel_axis=-1)
    assert_close(
        readings_of(nn.Sequential(Own()), x, tmp_path), readings_of(nn.Sequential(nn.RMSNorm(8, 1e-3)), x, tmp_path)
    )


def test_a_transformers_fast_path_does_not_hide_its_layers(tmp_path):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 1)
    batch = {"src": torch.randn(TOKENS), "src_key_padding_mask": torch.arange(5).expand(6, 5) > 3}
    assert sorted(sites(readings_of(model, batch, tmp_path))) == ["layers.0.norm1", "layers.0.norm2"]


def test_each_call_of_a_shared_layer_is_kept_apart(tmp_path):
    class Pyramid(nn.Module):
        def __init__(self):
            super().__init__()
            self.shared, self.last = nn.BatchNorm2d(8, eps=1e-12), nn.BatchNorm2d(8)

        def forward(self, x):
            return self.last(self.shared(x) + self.shared(x + 3))

    x = torch.randn(IMAGES)
    x = F.batch_norm(x, None, None, training=True, eps=1e-12)
    readings = readings_of(Pyramid(), x, tmp_path)
    assert readings["esm_relative/shared#1"] == pytest.approx(0, abs=1e-5)
    assert readings["esm_relative/shared#2"] == pytest.approx(3, abs=1e-5)
    # With exact statistics for each call, the sum has mean 0 and deviation 2.
    assert readings["esm_relative_own/last"] == pytest.approx(0.5, abs=1e-5)


def test_a_detector_takes_a_list_of_images(tmp_path):
    backbone = torchvision.models.detection.backbone_utils.resnet_fpn_backbone(backbone_name="resnet18", weights=None)
    head = torchvision.models.detection.retinanet.RetinaNetHead(256, 9, 2, norm_layer=nn.BatchNorm2d)
    model = torchvision.models.detection.RetinaNet(backbone, 2, min_size=64, max_size=96, head=head)
    images = [torch.rand(3, 64, 64), torch.rand(3, 64, 96)]
    readings = readings_of(model, images, tmp_path)
    assert "backbone.body.layer4.1.bn2" in sites(readings)
    assert sum(name.startswith("head.classification_head.conv.0.1#") for name in sites(readings)) == 5
    targets = ({"labels": torch.tensor([1])},) * 2
    assert_close(readings_of(model, iter([(tuple(images), targets)]), tmp_path), readings)
