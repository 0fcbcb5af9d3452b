"""The default predictor: many kinds of evidence, weighed for each site."""
