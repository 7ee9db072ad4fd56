"""Support vector machines: arrays in, certified solutions out."""
