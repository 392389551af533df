"""Safe semi-supervised learning as explicit mathematical programs."""
