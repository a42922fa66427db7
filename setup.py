"""Builds the extensions; the metadata is in pyproject.toml."""

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# No -march and no -ffast-math: ext/dispatch.h picks the vector instructions at run time, and with
# fused multiply-adds off, every processor gives the same bits.
GCC_STYLE_FLAGS = [
    "-O3",
    "-ffp-contract=off",
    "-fno-trapping-math",
    # GCC would unroll the loops over lanes, then fail to vectorise them. Clang ignores this.
    "--param=max-completely-peel-times=4",
]


class BuildKernels(build_ext):
    def build_extension(self, ext: Extension) -> None:
        if self.compiler.compiler_type != "msvc":
            ext.extra_compile_args = GCC_STYLE_FLAGS
        super().build_extension(ext)


setup(
    ext_modules=[
        Extension(
            "bayeslin.cutoff._kernels",
            sources=["ext/_kernels.pyx"],
            depends=["ext/dispatch.h"],
            include_dirs=["ext"],
        )
    ],
    cmdclass={"build_ext": BuildKernels},
)
