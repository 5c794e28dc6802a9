"""Forecasts of interacting people and vehicles."""
