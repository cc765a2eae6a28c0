"""A target makes images from IR. Only it knows a vendor's tools."""
