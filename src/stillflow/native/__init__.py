"""Machine code for the host's processor, generated with llvmlite. Both tiers call it for convolutions."""
