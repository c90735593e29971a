"""Orders unlabelled inputs so that those the model gets wrong come first."""
