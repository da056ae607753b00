from pathlib import Path

ON_THE_HOST = [
    "python.1",
    "grids-and-fields.1",
    "halos-requests-and-plans.1",
    "collectives-and-messages.1",
    "reductions-and-copies.1",
    "checkpoints.1",
    "particles.1",
]
names = {}
for block in ON_THE_HOST:
    exec(compile(Path(block).read_text(), block, "exec"), names)

print("The block on GPUs is compiled, but not run: that needs one")
compile(Path("gpus.1").read_text(), "gpus.1", "exec")
