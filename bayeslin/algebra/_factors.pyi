from bayeslin.arrays import Floats, Ints

def factor(
    matrices: Floats,
    vectors: Floats | None,
    inverted: bool,
    out: Floats,
    positive: Ints,
    bits: int = 512,
) -> None: ...
