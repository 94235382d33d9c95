"""Random weights in DINOv2's layout. They tell colours apart, which is all that tests need."""

import numpy as np
from safetensors.numpy import save_file

WIDTH = 64


def save(folder, seed=0):
    chance = np.random.default_rng(seed)
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, 17, WIDTH),
        "embeddings.patch_embeddings.projection.weight": (WIDTH, 3, 14, 14),
        "embeddings.patch_embeddings.projection.bias": (WIDTH,),
    }
    norms = ["layernorm"]
    dense = ["attention.attention." + part for part in ("query", "key", "value")]
    for layer in (f"encoder.layer.{number}" for number in range(4)):
        norms += [f"{layer}.norm1", f"{layer}.norm2"]
        shapes |= {f"{layer}.layer_scale{number}.lambda1": (WIDTH,) for number in (1, 2)}
        for name in [*dense, "attention.output.dense", "mlp.fc1", "mlp.fc2"]:
            shapes |= {f"{layer}.{name}.weight": (WIDTH, WIDTH), f"{layer}.{name}.bias": (WIDTH,)}
    weights = {name: chance.normal(0, 0.1, shape) for name, shape in shapes.items()}
    for name in norms:
        weights |= {f"{name}.weight": np.ones(WIDTH), f"{name}.bias": np.zeros(WIDTH)}
    folder.mkdir(exist_ok=True)
    save_file({k: v.astype(np.float32) for k, v in weights.items()}, folder / "model.safetensors")
    return folder
