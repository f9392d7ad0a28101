import paddle
from paddle import profiler


def test_only_the_scheduled_steps_are_recorded(tmp_path, capsys):
    x, export = paddle.ones([2]), profiler.export_chrome_tracing(str(tmp_path))
    with profiler.Profiler(scheduler=(1, 3), on_trace_ready=export, record_shapes=True) as timing:
        for _ in range(5):
            with profiler.RecordEvent("block"):
                x.exp()
            timing.step()
    (trace,) = tmp_path.iterdir()
    profiler.load_profiler_result(trace).summary()
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    assert {row[0]: row[-5] for row in rows} == {"ProfileStep": "2", "block": "2", "exp": "2"}
