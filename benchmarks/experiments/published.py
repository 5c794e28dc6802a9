"""Published figures, as pairs in the order of our tables' columns.

PI-NeuGODE: Mo, Fu and Di, AAMAS 2024. SocialMOIF: Chen et al., CVPR 2025, and its supplement.
"""

# PI-NeuGODE's Table 1, MSE and MAE: noise-free, noisy, NGSIM.
PLATOONS = {
    "calibrated law": ((1.28, 1.31), (1.89, 1.50), (4.64, 2.93)),
    "social-gan": ((1.45, 1.27), (2.45, 1.60), (3.38, 2.12)),
    "social-lstm": ((2.56, 1.78), (4.56, 2.39), (3.51, 2.69)),
    "pi-neugode": ((1.23, 1.16), (1.34, 1.18), (2.62, 1.46)),
}
# Its Table 2, MSE and MAE: synthetic, ETH, UCY.
CROWDS = {
    "calibrated law": ((0.24, 0.42), (0.84, 1.13), (0.74, 0.92)),
    "social-gan": ((0.38, 0.56), (0.64, 0.86), (0.42, 0.66)),
    "social-lstm": ((0.51, 0.73), (0.71, 0.93), (0.51, 0.73)),
    "social-stgcnn": ((0.31, 0.54), (0.52, 0.74), (0.41, 0.69)),
    "agentformer": ((0.25, 0.47), (0.42, 0.63), (0.31, 0.49)),
    "transformer": ((0.28, 0.51), (0.44, 0.67), (0.35, 0.55)),
    "gode": ((0.26, 0.45), (0.75, 0.85), (0.43, 0.68)),
    "cgode": ((0.23, 0.42), (0.45, 0.65), (0.34, 0.54)),
    "pi-cgode": ((0.20, 0.34), (0.36, 0.57), (0.25, 0.43)),
    "pi-neugode": ((0.16, 0.32), (0.31, 0.46), (0.22, 0.40)),
}
# Its Table 3, in s: an epoch, and inference.
TIMES = {
    "pi-neugode": (28.5, 0.26),
    "gode": (23.6, 0.23),
    "social-gan": (20.2, 0.18),
    "social-lstm": (12.6, 0.14),
}
# K, and the mean ADE and FDE on ETH/UCY at 8+12. Those for K = 1 are as EqMotion (CVPR 2023)
# lists them, and AgentFormer's are its authors' corrected ones.
ETH_UCY = {
    "social-lstm": (1, 0.72, 1.54),
    "social-gan": (20, 0.61, 1.21),
    "social-stgcnn": (20, 0.44, 0.75),
    "transformer": (1, 0.54, 1.17),
    "agentformer": (20, 0.23, 0.39),
}
# SocialMOIF's ADE, FDE and NLL at 8+8. The horizon of nuScenes is not clear.
MOIF = {
    "eth-ucy/eth": (0.26, 0.31, 0.82),
    "eth-ucy/hotel": (0.10, 0.12, -1.84),
    "eth-ucy/univ": (0.11, 0.17, -0.32),
    "eth-ucy/zara1": (0.10, 0.17, -1.21),
    "eth-ucy/zara2": (0.09, 0.14, -2.97),
    "sdd": (0.17, 0.24, -1.61),
    "nba/rebound": (0.34, 0.66, 1.71),
    "nba/score": (0.30, 0.56, 0.94),
    "nuscenes": (0.92, 1.56, 1.24),
}
# Its ablation, ADE and FDE: SDD, nuScenes.
MOIF_ABLATION = {
    "positions and distance": ((0.46, 0.71), (1.26, 2.15)),
    "+ velocities": ((0.45, 0.66), (1.24, 2.09)),
    "+ angle": ((0.41, 0.56), (1.18, 1.97)),
    "+ closest approach": ((0.35, 0.43), (1.12, 1.84)),
    "+ posterior": ((0.30, 0.36), (1.04, 1.76)),
    "+ KAN": ((0.20, 0.27), (0.93, 1.61)),
    "+ direction term": ((0.17, 0.24), (0.92, 1.56)),
}
