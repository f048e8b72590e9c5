"""Moves values between memory and registers, so that like lanes stay alike."""
