"""The Prediction Prefetching Engine of Makker and Rathy, a module a stage."""
