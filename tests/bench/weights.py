"""Six separately started ResNet-50 workers, with their own weights and then with shared ones.

Each builds the model from one seed and runs it once. Their PSS is summed while all are alive.
Both kinds trim malloc's free pages before that, so the difference is the weights alone.
"""

import contextlib
import ctypes
import hashlib
import importlib.util
import subprocess
import sys
from pathlib import Path

WORKERS = 6
MIB = 1 << 20


def work(shares: bool) -> None:
    import torch
    import torchvision

    import memplan.torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = torchvision.models.resnet50().eval()
    if shares:
        memplan.torch.share_weights(model, "resnet50")
    with torch.no_grad():
        output = model(torch.rand(1, 3, 224, 224))
    ctypes.CDLL(None).malloc_trim(0)
    size = sum(each.numel() * each.element_size() for each in model.state_dict().values())
    print(hashlib.sha256(output.numpy().tobytes()).hexdigest(), size, flush=True)
    sys.stdin.read()


def pss_of(pid: int) -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith("Pss:"))


def run_workers(kind: str) -> tuple[set[str], int]:
    """Their distinct answers, and their total PSS."""
    command = [sys.executable, __file__, kind]
    with contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            )
            for _ in range(WORKERS)
        ]
        answers = {worker.stdout.readline() for worker in workers}
        return answers, sum(pss_of(worker.pid) for worker in workers)


def main() -> None:
    if not importlib.util.find_spec("torchvision"):
        print("skipped: PyTorch and torchvision are not installed")
        return
    before, own = run_workers("own")
    after, shared = run_workers("shared")
    if len(before) != 1 or after != before:
        raise SystemExit("the workers' outputs differ")
    size = int(before.pop().split()[1])
    print(f"outputs identical; the weights take {size / MIB:.1f} MiB")
    print(f"total PSS with their own weights {own / MIB:.0f} MiB, shared {shared / MIB:.0f} MiB")
    print(f"the saving is {(own - shared) / ((WORKERS - 1) * size):.1%} of {WORKERS - 1} copies")


if __name__ == "__main__":
    work(sys.argv[1] == "shared") if len(sys.argv) > 1 else main()
