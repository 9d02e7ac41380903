# psutil-sampler.py INTERVAL_MS WARM_TICKS TICKS PID: prints the CPU milliseconds for each sample of a tree.
import sys
import time

import psutil

interval_ms, warm_ticks, ticks, pid = map(int, sys.argv[1:])
root = psutil.Process(pid)
for tick in range(warm_ticks + ticks):
    if tick == warm_ticks:
        before = time.process_time()
    due = time.monotonic() + interval_ms / 1000
    for process in [root, *root.children(recursive=True)]:
        with process.oneshot():
            process.cpu_times()
            process.memory_info()
    time.sleep(max(0, due - time.monotonic()))
print((time.process_time() - before) * 1000 / ticks)
