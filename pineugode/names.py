"""The names that users choose from. This imports nothing, so that ``--help`` is quick."""

DATASETS = (
    *(f"eth-ucy/{scene}" for scene in ("eth", "hotel", "univ", "zara1", "zara2", "all")),
    "sdd",
    "nba/rebound",
    "nba/score",
    "nuscenes",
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
# The models that PI-NeuGODE is compared with, and their classes within pineugode.models.
COMPARED = {
    "socialmoif": "socialmoif:SocialMoif",
    "social-lstm": "baselines.social_lstm:SocialLstm",
    "social-gan": "baselines.social_gan:SocialGan",
    "social-stgcnn": "baselines.social_stgcnn:SocialStgcnn",
    "transformer": "baselines.transformer:Transformer",
    "agentformer": "baselines.agentformer:AgentFormer",
    "gode": "baselines.gode:Gode",
    "cgode": "baselines.cgode:Cgode",
}
WITH_PHYSICS = {"pi-cgode": "cgode", "pi-lstm": "social-lstm"}
MODELS = ("pi-neugode", *COMPARED, *WITH_PHYSICS)
PRESETS = ("default", "paper")
ENGINES = ("pysr", "operon")
FORMS = ("both", "term", "free")
OPERATORS = ("wide", "paper")
FETCHED = ("eth-ucy", "sdd", "openacc")
SHIPPED = ("crowd", "platoon")
PLOTS = ("forecast", "tracks", "time-space", "training", "law")
LAW_FILE, LAW_PICTURE = "law.json", "law.png"
