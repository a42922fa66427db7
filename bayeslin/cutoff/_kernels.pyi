from bayeslin.arrays import Floats, Ints

class Kernel:
    def __init__(
        self,
        length: int,
        weights: Floats | None = None,
        grid: Ints | None = None,
        penalties: Floats | None = None,
        thresholds: Floats | None = None,
        links: int = 0,
    ) -> None: ...
    def run(
        self,
        y: Floats,
        sigmas: Floats,
        cutoffs: Ints,
        estimates: Floats,
        criteria: Floats | None = None,
        bits: int = 512,
    ) -> bool: ...
