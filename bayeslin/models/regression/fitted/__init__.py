"""What a posterior says beyond its coefficients: smooths, ratios, predictions and effects."""
