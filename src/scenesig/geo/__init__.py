"""Geography: rasters and their windows, vector examples, maps, and the files of a map."""
