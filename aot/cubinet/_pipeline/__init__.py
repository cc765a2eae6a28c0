"""Run the stages in order: front end, optimiser, targets."""
