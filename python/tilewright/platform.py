"""The NPU architecture that PyPTO programs see when they ask for it. They may also set it."""

npuarch = "DAV_2201"
