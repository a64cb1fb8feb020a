import json
from pathlib import Path

import numpy as np
import pytest

RECORDS = sorted(Path(__file__).parents[2].glob("benchmarks/records/*.json"))


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.stem)
def test_a_kept_record_has_the_error_that_it_claims(path, data):
    record = json.loads(path.read_text())
    cells = np.genfromtxt(data / f"matrices/{record['matrix']}.csv", delimiter=",")
    covered = np.zeros(cells.shape)
    for rows, columns in record["factors"]:
        covered[np.ix_(rows, columns)] = 1
    assert (len(record["factors"]), np.nansum(abs(cells - covered))) == (
        record["rank"],
        record["error"],
    )
