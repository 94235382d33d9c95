"""The stages of a build. Each returns its results and warnings; workflow.py runs them in order."""
