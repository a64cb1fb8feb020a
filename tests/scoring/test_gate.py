import threading

from heatlink.scoring.rowcache.gate import Gate


def test_a_reader_who_waits_gets_in_before_the_writer_returns():
    gate, turns = Gate(), []

    def read():
        gate.enter(patient=False)
        turns.append("reader")
        gate.leave()

    reader = threading.Thread(target=read)
    with gate:
        reader.start()
        while not gate.has_readers:
            reader.join(0.001)
        turns.append("writer")
    with gate:
        turns.append("writer")
    reader.join()
    assert turns == ["writer", "reader", "writer"]
