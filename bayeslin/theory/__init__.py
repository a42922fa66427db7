"""What theory says of a posterior: information, finite-sample bounds and predicted distances."""
