"""What `floorcast analyze` writes."""
