"""One module for each kind of target. It owns the model, loss, calibration, scores, controls and map layers."""
