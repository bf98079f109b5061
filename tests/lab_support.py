"""Streams of vectors, which a perceptron learns in milliseconds."""

from support import THREE_TASKS, save_digits, write_scenario

from lifelong.streams.named_sets import bundled_digits


def vector_scenario(file="vectors.toml", tasks=THREE_TASKS, scale=1, **agent):
    arrays = bundled_digits()
    flat = {name: rows.reshape(len(rows), -1) * float(scale) for name, rows in arrays.items() if "x" in name}
    data = save_digits(f"{file}.npz", **flat)
    return write_scenario(file, [task | {"data": data} for task in tasks], **agent)
