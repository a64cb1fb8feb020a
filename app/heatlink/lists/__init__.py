"""Making lists, for requests, exports and evaluations alike:

plan → weighted sources → scores → eligibility → top L → fill
"""
