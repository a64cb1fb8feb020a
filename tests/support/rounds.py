"""How many random cases a test tries: few at a desk, and more in CI."""

import os

IS_THOROUGH = bool(os.environ.get("HEATLINK_TEST_THOROUGH"))


def rounds(quick, thorough):
    return thorough if IS_THOROUGH else quick
