"""The job that test_record.py kills."""

import sys
from itertools import cycle

import normscope
from support import fashion, in_batches, small_net, train

model = small_net()
with normscope.watch(model, fashion("test", 16), sys.argv[1], every=5) as scope:
    for batch in cycle(in_batches(fashion("train", 64), 8)):
        if train(model, [batch], scope)[0]:
            print(scope.steps, flush=True)
            sys.stdin.readline()
