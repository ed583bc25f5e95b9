"""The device that a program takes itself to be on. Programs may set it."""

npuarch = "DAV_2201"
