"""The forward pass of DINOv2, a vision transformer, from the weights that Hugging Face keeps."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

_HEAD_WIDTH = 64
_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


class Network:
    """Turns RGB pictures of `side` by `side` into five vectors each.

    They are the mean patch after each quarter of the layers, and the class token. The early ones
    hold colour and texture, which the last layer has learnt to ignore.
    """

    def __init__(self, weights: Mapping[str, NDArray[Any]], side: int) -> None:
        self._weights = {name: value.astype(np.float32) for name, value in weights.items()}
        self._layers = sum(name.endswith(".norm1.weight") for name in weights)
        self._width, _, self._patch, _ = weights[
            "embeddings.patch_embeddings.projection.weight"
        ].shape
        self._grid = side // self._patch
        pictures = tf.TensorSpec([None, side, side, 3], tf.uint8)
        self._run = tf.function(self._forward, autograph=False).get_concrete_function(pictures)

    def __call__(self, pictures: NDArray[np.uint8]) -> NDArray[np.float32]:
        return np.asarray(self._run(tf.constant(pictures)))

    def _forward(self, pictures: Any) -> Any:
        tokens = self._tokens((tf.cast(pictures, tf.float32) - _MEAN) / _DEVIATION)
        views = []
        for number in range(self._layers):
            layer = f"encoder.layer.{number}"
            normal = self._norm(tokens, f"{layer}.norm1")
            if number and number % (self._layers // 4) == 0:
                views.append(normal)
            mixed = self._attention(normal, f"{layer}.attention")
            tokens += mixed * self._weights[f"{layer}.layer_scale1.lambda1"]
            hidden = self._dense(self._norm(tokens, f"{layer}.norm2"), f"{layer}.mlp.fc1")
            hidden = self._dense(tf.nn.gelu(hidden), f"{layer}.mlp.fc2")
            tokens += hidden * self._weights[f"{layer}.layer_scale2.lambda1"]
        views.append(self._norm(tokens, "layernorm"))
        views = [tf.reshape(view, [-1, self._grid**2 + 1, self._width]) for view in views]
        means = [tf.reduce_mean(view[:, 1:], axis=1) for view in views]
        return tf.stack([*means, views[-1][:, 0]], axis=1)

    def _tokens(self, pictures: Any) -> Any:
        """The tokens of all pictures, one below the other, so that each layer is one product."""
        kernel = self._weights["embeddings.patch_embeddings.projection.weight"]
        patches = tf.nn.space_to_depth(pictures, self._patch)
        patches = tf.reshape(patches, [-1, self._grid**2, 3 * self._patch**2])
        patches @= kernel.transpose(2, 3, 1, 0).reshape(-1, self._width)
        patches += self._weights["embeddings.patch_embeddings.projection.bias"]
        first = tf.tile(self._weights["embeddings.cls_token"], [tf.shape(pictures)[0], 1, 1])
        return tf.reshape(tf.concat([first, patches], 1) + self._positions(), [-1, self._width])

    def _positions(self) -> NDArray[np.float32]:
        trained = self._weights["embeddings.position_embeddings"][0]
        side = round((len(trained) - 1) ** 0.5)
        resize = _bicubic(side, self._grid)
        grid = np.einsum(
            "ay,bx,yxc->abc", resize, resize, trained[1:].reshape(side, side, -1), optimize=True
        )
        return np.concatenate([trained[:1], grid.reshape(-1, self._width)], dtype=np.float32)

    def _attention(self, tokens: Any, name: str) -> Any:
        shape = [-1, self._grid**2 + 1, self._width // _HEAD_WIDTH, _HEAD_WIDTH]
        query, key, value = (
            tf.transpose(
                tf.reshape(self._dense(tokens, f"{name}.attention.{part}"), shape), [0, 2, 1, 3]
            )
            for part in ("query", "key", "value")
        )
        shares = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) * _HEAD_WIDTH**-0.5)
        mixed = tf.reshape(tf.transpose(shares @ value, [0, 2, 1, 3]), [-1, self._width])
        return self._dense(mixed, f"{name}.output.dense")

    def _dense(self, tokens: Any, name: str) -> Any:
        product = tf.matmul(tokens, self._weights[f"{name}.weight"].T)
        return tf.nn.bias_add(product, self._weights[f"{name}.bias"])

    def _norm(self, tokens: Any, name: str) -> Any:
        centred = tokens - tf.reduce_mean(tokens, axis=1, keepdims=True)
        scale = tf.math.rsqrt(tf.reduce_mean(tf.square(centred), axis=1, keepdims=True) + 1e-6)
        return centred * scale * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


def _bicubic(old: int, new: int) -> NDArray[np.float64]:
    """The matrix that resizes one axis as PyTorch does. TensorFlow's kernels differ from it."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    far = np.abs(taps - centres)
    shares = np.where(
        far <= 1, (1.25 * far - 2.25) * far**2 + 1, -0.75 * (far - 1) * (far - 2) ** 2
    )
    matrix = np.zeros((new, old))
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), shares)
    return matrix
