"""Our own cases. They are model-labelled: a model wrote each job, and its right outcome."""

from benchmarks.bindings.cases import gitea

SETS = {"Gitea": gitea.CASES}
