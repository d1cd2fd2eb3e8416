"""A path that the manual of 0.1.0 shows."""

from fairlib.planners.react import ReActPlanner as ReActPlanner
