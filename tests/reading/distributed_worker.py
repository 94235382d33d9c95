"""One worker of test_distributed.py. Prints the names that it is given in each case."""

import json
import sys

import tensorflow as tf

from image_multilabel import Dataset

strategy = tf.distribute.MultiWorkerMirroredStrategy()
rank = strategy.cluster_resolver.task_id
tf.random.set_seed(rank)  # No order is shared by chance.


def names_in(data_dir, options):
    if options.pop("by_hand", False):
        options["shard"] = rank, 2
    batches = Dataset("pets", data_dir).batches("train", 4, fields="filename", **options)
    distributed = strategy.experimental_distribute_dataset(batches)
    return [epoch(distributed), epoch(distributed)]


def epoch(distributed):
    names = (strategy.experimental_local_results(batch["filename"])[0] for batch in distributed)
    return [name.decode() for batch in names for name in batch.numpy()]


print(json.dumps([names_in(*case) for case in json.loads(sys.argv[1])]))
