"""Turns a plan into instructions, and notes for the checker what each stands for."""
