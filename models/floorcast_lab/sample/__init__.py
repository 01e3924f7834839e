"""Makes the demo's sample call: espeak-ng voices, and drawn faces whose lips follow them."""
