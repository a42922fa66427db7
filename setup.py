"""Builds the extensions; the metadata is in pyproject.toml."""

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# No -march and no -ffast-math: ext/dispatch.h picks the vector instructions at run time.
GCC_STYLE_FLAGS = ["-O3", "-fno-trapping-math", "-fno-math-errno"]
FLAGS = {
    "bayeslin.cutoff._kernels": [
        "-ffp-contract=off",  # so that every processor chooses the same cutoff
        # GCC would unroll the loops over lanes, then fail to vectorise them. Clang ignores this.
        "--param=max-completely-peel-times=4",
    ],
    # These stand in for BLAS, and like it may add up in any order.
    "bayeslin.algebra._sums": [
        "-ffp-contract=fast",
        "-fassociative-math",
        "-fno-signed-zeros",
    ],
    "bayeslin.algebra._factors": ["-ffp-contract=fast", "--param=max-completely-peel-times=4"],
}


class BuildKernels(build_ext):
    def build_extension(self, ext: Extension) -> None:
        if self.compiler.compiler_type != "msvc":
            ext.extra_compile_args = GCC_STYLE_FLAGS + FLAGS[ext.name]
        super().build_extension(ext)


setup(
    ext_modules=[
        Extension(
            name,
            sources=[f"ext/{name.rpartition('.')[2]}.pyx"],
            depends=["ext/dispatch.h", "ext/vectors.h"],
            include_dirs=["ext"],
        )
        for name in FLAGS
    ],
    cmdclass={"build_ext": BuildKernels},
)
