"""Our own cases. They are model-labelled: a model wrote each job, and its right outcome."""

from benchmarks.bindings.cases import gitea, mappings, no_answer, routines

SETS = {
    "Mappings": mappings.CASES,
    "Routines": routines.CASES,
    "No answer": no_answer.CASES,
    "Gitea": gitea.CASES,
}
