"""The experiments of the PI-NeuGODE and SocialMOIF papers, which papers.py runs."""
