from bayeslin.arrays import Floats, Ints

def add_grams(t: Floats, w: Floats, out: Floats, bits: int = 512) -> None: ...
def fill_forms(t: Floats, matrices: Floats, out: Floats, bits: int = 512) -> None: ...
def add_powers(
    t: Floats,
    directions: Floats,
    weights: Floats,
    exponents: Ints,
    sums: Floats,
    pulls: Floats | None = None,
    bits: int = 512,
) -> None: ...
