import random

import numpy as np
import tensorflow as tf

from image_multilabel.format import example_proto

EDGES = [0, 1, 127, 128, 16383, 16384, 2**21]


def value_and_feature(chance):
    length = max(0, chance.choice(EDGES) - chance.randrange(20))
    feature = tf.train.Feature()
    match chance.choice(["bytes", "text", "integer", "float", "vector"]):
        case "bytes":
            feature.bytes_list.value.append(value := chance.randbytes(length))
        case "text":
            feature.bytes_list.value.append((value := "é" * (length // 2)).encode())
        case "integer":
            value = chance.choice([*EDGES, -1, -(2**63), 2**63 - 1, chance.getrandbits(50)])
            feature.int64_list.value.append(value)
        case "float":
            value = chance.choice([0.0, -0.0, 1.0, float("nan"), chance.uniform(-1e30, 1e30)])
            feature.float_list.value.append(value)
        case "vector":
            value = np.arange(chance.randint(1, 256), dtype=np.float32)
            feature.float_list.value.extend(value)
    return value, feature


def test_a_record_has_the_bytes_that_protobuf_gives():
    chance = random.Random(0)
    for _ in range(500):
        name = chance.choice("xé") * chance.randint(1, 130)
        value, feature = value_and_feature(chance)
        expected = tf.train.Example(features={"feature": {name: feature}}).SerializeToString()
        entry = example_proto.entry(name, value)
        assert example_proto.example_head(len(entry)) + entry == expected
        if isinstance(value, bytes):
            assert example_proto.bytes_head(name, len(value)) + value == entry
