"""SEQ's test accuracy on MNIST and Fashion-MNIST. Both sets must be complete."""

import argparse
import time

from common import print_header, print_machine, print_row, print_target, spread

from lifelong import StyleQuantiser
from lifelong.streams.datasets import load_data_set

PUBLISHED = {"mnist": 99, "fashion_mnist": 91.8}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=list(PUBLISHED))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    print_machine(options.device)
    for name in options.data:
        data, runs = load_data_set(name), []
        assert len(data.train) == 60_000, f"{name} is a subset"
        for seed in options.seeds:
            started, settings = time.perf_counter(), {"preset": options.preset, "epochs": options.epochs}
            quantiser = StyleQuantiser.fit(
                data.train.x, data.train.y, settings=settings, seed=seed, device=options.device
            )
            accuracy = 100 * (quantiser.predict(data.test.x) == data.test.y.numpy()).mean()
            runs.append((accuracy, len(quantiser.labels), time.perf_counter() - started))
        print_header("Data", "Test accuracy (%)", "K", "Seconds")
        print_row(name, *(spread(column, digits=2) for column in zip(*runs, strict=True)))
        print_target(f"{name} (%)", sum(run[0] for run in runs) / len(runs), at_least=PUBLISHED[name])


if __name__ == "__main__":
    main()
