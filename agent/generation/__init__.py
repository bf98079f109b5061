"""A conditional GAN that adds modes, and the style quantiser."""
