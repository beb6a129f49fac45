"""All of land cover: rasters, sites, `LandCoverClassifier`, accuracy and map files."""
