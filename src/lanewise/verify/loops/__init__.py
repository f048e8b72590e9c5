"""Proves a `Reloop` by induction over its iterations.

A vector loop stands in front of the old loop, which is unchanged. One iteration of it, a *group*, is run on symbols
beside `vf` old iterations, the *lanes*. The states are related where the old loop has done `done` iterations, memory
is the same, and each old phi is a closed form in `done`, a new phi, or the sum or the best of a new phi's lanes.
The premises, such as loads that do not change, are shown first, from the run-time checks (`limits.py`).

    entry   the set-up code has no effect, and either leads to the old loop as it was, or to related states
    step    the group stores what the lanes store, has no undefined behaviour, and ends in related states;
            or it leaves before any store, and the old loop resumes from the group's start
    exit    a whole group is left whenever one starts; the old loop resumes, or its results are given, rightly

Loads, phis and the results of inner loops are *cut points*: both sides get one symbol, which is the old value where
the old code computes it, and poison elsewhere. The new code is shown to refine it there. So an inner loop is one more
induction: lanes run it in lockstep, it runs again exactly when one of them does, and a finished lane changes nothing.

Three kinds of reasoning share the work. Values are terms, as in every other proof. Masks and paths are decision
diagrams (`conditions.py`). Counts and addresses are polynomials, bounded by the run-time checks (`../evolution/`).
A load gives the old value because no two accesses that may meet have changed places (`dependences.py`).

What is not shown raises `Undecided`: there is no search for a counterexample.
"""
