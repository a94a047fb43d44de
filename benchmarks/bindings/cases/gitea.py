class Forge: ...


CASES = []
