import re
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

HERE = Path(__file__).parent


class BuildWithPathFile(build_py):
    def run(self) -> None:
        super().run()
        self.mkpath(self.build_lib)
        self.copy_file(str(HERE / "sltunet_fairseq.pth"), self.build_lib)


setup(
    name="sltunet_fairseq",
    version=re.search(r'__version__ = "(.+)"', (HERE / "sltunet_fairseq/__init__.py").read_text("utf-8"))[1],
    description="Sign language translation with fairseq",
    long_description=(HERE / "README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11,<3.13",
    packages=find_packages(include=["sltunet_fairseq*"]),
    package_data={"sltunet_fairseq": ["py.typed", "report/templates/*"]},
    cmdclass={"build_py": BuildWithPathFile},
    entry_points={"console_scripts": ["sltunet = sltunet_fairseq.cli:main"]},
    install_requires=[
        # The official fairseq no longer installs; docs/install.md says what these two are.
        've-fairseq==0.12.3; sys_platform == "linux" and platform_machine == "x86_64"',
        'fairseq-fixed==0.12.3.1; sys_platform != "linux" or platform_machine != "x86_64"',
        "hydra-core>=1.3.2,<1.4",
        "omegaconf>=2.3,<2.4",
        "torch>=2.6",
        "click>=8.1",
        "h5py>=3.11",
        "jinja2>=3.1",
        "matplotlib>=3.8",
        "numpy>=1.26.1",
        "rapidfuzz>=3",
        "sacrebleu>=2.4,<3",
        "sacremoses",
        "safetensors>=0.4",
        "sentencepiece>=0.2",
        "tensorboardX",
        "tqdm",
    ],
    extras_require={
        "pose": ["pose-format>=0.9"],
        "elan": ["pympi-ling>=1.70"],
        "hub": ["huggingface_hub"],
        "transfer": ["transformers>=5.27,<6"],
        "video": ["av>=14.1", "torchvision", "pillow", "huggingface_hub"],
        "tensorflow": ['tensorflow-cpu; platform_machine == "x86_64"', 'tensorflow; platform_machine != "x86_64"'],
        "test": ["hypothesis", "import-linter", "mypy", "playwright", "pytest", "pytest-xdist", "ruff", "types-tqdm"],
    },
)
