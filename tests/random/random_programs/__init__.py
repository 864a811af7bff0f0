"""Seeded random linalg programs, each evaluated with NumPy while its IR is written.

Every expected value carries a bound on how far a correct result may be from it. The bound is zero
for integers, for IEEE operations on exact inputs, and for sums that are exact in any order.
"""
