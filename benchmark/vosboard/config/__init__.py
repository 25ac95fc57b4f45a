"""YAML files as validated, frozen models."""
