from sampan.core import to_tensor
from sampan.core.loops import collect_while, scan


def test_a_reversed_scan_stacks_in_the_order_of_its_input():
    def step(item, total):
        return [total + item["x"]], total + item["x"]

    (totals,), last = scan(step, {"x": to_tensor([1, 2, 3])}, to_tensor(0), True)
    assert (totals.tolist(), last.item()) == ([6, 5, 3], 6)


def test_collecting_takes_one_step_before_it_tests():
    for limit, expected in [(0, [1]), (5, [1, 2, 4])]:
        outputs, _ = collect_while(lambda x, n=limit: x < n, lambda x: (x, x * 2), to_tensor(1))
        assert outputs.tolist() == expected
