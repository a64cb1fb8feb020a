"""Making lists, for requests, exports and evaluations alike:

plan → weighted sources → scores → eligibility and boosts → top L → arrangement → fill
"""
