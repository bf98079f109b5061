"""How each kind of task is scored. Only these modules touch test data and potential outcomes."""

from lifelong.agent.plugins import Registry

EXAMS = Registry(
    "exam",
    "lifelong.exams",
    {
        "classification": ("lifelong.simulator.exams.accuracy:Accuracy", "test accuracy"),
        "few-shot": ("lifelong.simulator.exams.episodes:few_shot_exam", "test accuracy, or that of episodes"),
        "generation": ("lifelong.simulator.exams.samples:Samples", "Fréchet distance, and checks on samples"),
        "causal": ("lifelong.simulator.exams.effects:Effects", "√PEHE or factual error, and the effects"),
    },
)
