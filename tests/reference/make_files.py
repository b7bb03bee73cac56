#!/usr/bin/env python3
"""Writes tests/files/: small checkpoints and data sets, saved by the libraries that people save theirs with."""

import argparse
import io
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tifffile
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn

FILES = Path(__file__).parent.parent / "files"


def checkpoints() -> None:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 3, 1), nn.BatchNorm2d(3), nn.Sequential(nn.Conv2d(3, 2, 1), nn.BatchNorm2d(2)))
    optimizer = torch.optim.Adam(model.parameters(), 0.1)
    model(torch.randn(4, 1, 2, 2)).pow(3).sum().backward()
    optimizer.step()
    state = model.state_dict()
    save_file(state, FILES / "model.safetensors")
    torch.save(state, FILES / "plain.pt")
    torch.save(model, FILES / "whole.pth")
    around = {"epoch": 3, "optimizer": optimizer.state_dict(), "args": argparse.Namespace(lr=0.1, out=Path("runs"))}
    parallel = {f"module.{name}": tensor for name, tensor in state.items()}
    torch.save({"state_dict": parallel, **around}, FILES / "old.pth.tar", _use_new_zipfile_serialization=False)
    average = {name: tensor * 2 for name, tensor in state.items()}
    torch.save({"model": state, "model_ema": average, "best": np.float64(0.5), **around}, FILES / "nested.ckpt")
    # The shards part in the middle of a BN layer.
    (FILES / "sharded").mkdir(exist_ok=True)
    for number in (1, 2):
        shard = dict(list(state.items())[number - 1 :: 2])
        save_file(shard, FILES / f"sharded/model-0000{number}-of-00002.safetensors")
    (FILES / "sharded/config.json").write_text("{}\n")


def pictures() -> None:
    """Picture k has the value 10 k + 4 y + x, and the class k % 3."""
    images = [(10 * k + np.arange(16)).reshape(4, 4).astype(np.uint8) for k in range(9)]
    features = {"info": {"features": {"label": {"names": ["cat", "dog", "eel"], "_type": "ClassLabel"}}}}
    (FILES / "parquet").mkdir(exist_ok=True)
    for split, members in (("train", range(6)), ("validation", range(6, 9)), ("test", range(2))):
        rows = []
        for k in members:
            png = io.BytesIO()
            Image.fromarray(images[k]).save(png, "PNG")
            rows.append({"image": {"bytes": png.getvalue(), "path": None}, "label": -1 if split == "test" else k % 3})
        picture = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
        schema = pa.schema([("image", picture), ("label", pa.int64())], {"huggingface": json.dumps(features)})
        pq.write_table(pa.Table.from_pylist(rows, schema), FILES / f"parquet/{split}-00000-of-00001.parquet")
    (FILES / "tiff").mkdir(exist_ok=True)
    for kind in ("float32", "float64", "int16", "int32", "uint32"):
        tifffile.imwrite(FILES / f"tiff/{kind}.tif", images[1].astype(kind), photometric="minisblack")
    colours = np.stack([images[1]] * 3).astype(np.float32)
    tifffile.imwrite(FILES / "tiff/planar.tif", colours, photometric="rgb", planarconfig="separate", byteorder=">")
    palette = Image.fromarray(25 - images[1], "P")
    palette.putpalette([max(25 - index, 0) for index in range(256) for _ in range(3)])
    palette.save(FILES / "tiff/palette.tif", compression="tiff_lzw")


if __name__ == "__main__":
    FILES.mkdir(exist_ok=True)
    checkpoints()
    pictures()
