import numpy as np
import pytest

from jaxassoc._core.blocks import MOST_ROWS_SCANNED, scan_blocks


@pytest.mark.parametrize("count", [MOST_ROWS_SCANNED + 5, 2 * MOST_ROWS_SCANNED])
def test_a_scan_in_blocks_visits_every_row_in_order(count):
    rows = np.arange(count, dtype=np.int32) % 7
    last, before = scan_blocks(lambda a, row: (a + row, a), np.int32(0), rows, 0 * rows, 2)
    np.testing.assert_array_equal([*before, last], [0, *rows.cumsum()])
