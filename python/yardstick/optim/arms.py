"""The three arms that `gpt2_train.py` and the benchmark know by name. A plan spells its arms out."""

from dataclasses import replace

from yardstick.plan import OptimizerSpec

FLASH = OptimizerSpec(kind="flash", weights="split24", momentum="companded", variance="companded")

ARMS = {
    "ref": OptimizerSpec(),
    "flash": FLASH,
    "linear": replace(FLASH, implementation="portable", momentum="linear", variance="linear"),
}
