"""Arrays in, arrays out: scorers, calibration and splits. It knows nothing of images."""
