"""Learning a binding to typed tasks, and verifying one. These are the parts that need a target.

    attempts.py     Decides whether to learn now, and records what came of it.
    study.py        Takes one binding from the model's first answer through every check.
    sampling.py     Learns the shape of a result that is not declared.
    examples.py     Tries a binding on the user's examples.
    review.py       `bind`, and what `agora verify` does.

None of them calls a task unless that is known only to read.
"""
