"""The Zarr store and its folder."""
