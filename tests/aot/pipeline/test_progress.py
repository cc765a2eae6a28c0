from cubinet._pipeline.progress import _stored_size


def test_the_summary_counts_a_shared_table_once():
    holder = {"size": 1010, "stored": 10, "tables": [{"sha256": "a", "size": 1000}]}
    assert _stored_size([holder, holder, {"size": 7}]) == 1027
