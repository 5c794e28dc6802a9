"""The names that users choose from. This imports nothing, so that ``--help`` is quick."""

DATASETS = (
    *(f"eth-ucy/{scene}" for scene in ("eth", "hotel", "univ", "zara1", "zara2", "all")),
    "ngsim-i80",
    "openacc/human",
    "openacc/acc",
    "idm",
    "idm/noisy",
    "social-force",
    "social-force/noisy",
)
PROTOCOLS = tuple(
    steps + rule + file
    for file in ("", "/eth-6frame")
    for rule in ("", "/social-gan")
    for steps in ("8+12", "8+8")
)
SPLITS = ("train", "validation", "test")
MODELS = ("pi-neugode",)
ENGINES = ("pysr", "operon")
FORMS = ("both", "term", "free")
OPERATORS = ("wide", "paper")
LAW_FILE, LAW_PICTURE = "law.json", "law.png"
