"""The columns and clocks of files that are read both as named sets and as a user's own."""

ETH_UCY = ("frame", "id", "x", "y")
NBA = (*ETH_UCY, "kind")
NUSCENES = ("frame", "id", "kind", *"abcdefghij", "x", "z", "y", "heading", "is_target")
# In s, from one frame number to the next.
NBA_TICK, NUSCENES_TICK = 0.01, 0.5
# Rows are so many seconds apart in ETH/UCY and in TrajNet's form of SDD. ETH/UCY circulates with
# two numbers of frames between them.
WALKING_STEP, ETH_UCY_FRAMES, SDD_FRAMES = 0.4, (6, 10), 12
