// A pass of an LSTM, a GRU or an Elman cell over a sequence, in one direction or both, and its
// gradient.
//
// What does not depend on the order of the steps is one large product. Each step is then a thin
// product with the recurrent weight, which is packed once, and one sweep over the gates.
#include <optional>
#include <vector>

#include "cpu/copy.h"
#include "cpu/gemm/gemm.h"
#include "cpu/ids.h"
#include "cpu/simd/vector_math.h"
#include "runtime/kernel.h"
#include "runtime/memo.h"

namespace sampan {
namespace {

// One vector of each of the blocks of `size` floats that make up a row.
template <class Float, class Lanes>
struct Blocks {
  Vec operator[](int block) const { return load(data + block * size, lanes); }
  void write(std::same_as<Vec> auto... values) const {
    int block = 0;
    (store(data + block++ * size, values, lanes), ...);
  }
  Blocks from(int block) const { return {data + block * size, size, lanes}; }
  // Fetches the same vectors of `count` blocks, in a row that lies `distance` further on.
  void prefetch(int count, int64_t distance) const {
    for (int i = 0; i < count; ++i) __builtin_prefetch(data + i * size + distance, 0, 2);
  }

  Float* data;
  int64_t size;
  Lanes lanes;
};

struct States {
  Vec hidden, memory = {};
};

// A step is two sweeps, `open_gates` and `forward`, since the processor could not overlap the long
// chains of operations in one. Each cell's `backward` writes the gradients of the two products, and
// returns what reaches the old states by other paths. What is saved has the order of the op's body.
struct Lstm {
  static constexpr int kGates = 4, kSaved = 7;
  static constexpr bool kHasMemory = true, kSumsGates = true;

  static void open_gates(const auto& input, const auto& hidden, const auto& saved) {
    saved.from(2).write(sigmoid(input[0] + hidden[0]), sigmoid(input[1] + hidden[1]),
                        tanh(input[2] + hidden[2]), sigmoid(input[3] + hidden[3]));
  }

  static States forward(const auto&, const auto&, States old, const auto& saved) {
    const Vec input_gate = saved[2], forget_gate = saved[3], candidate = saved[4];
    const Vec memory = forget_gate * old.memory + input_gate * candidate, squashed = tanh(memory);
    saved.write(old.hidden, old.memory);
    saved.from(6).write(squashed);
    return {saved[5] * squashed, memory};
  }

  static States backward(States grad, const auto& saved, const auto& input, const auto&) {
    const Vec input_gate = saved[2], forget_gate = saved[3], candidate = saved[4];
    const Vec output_gate = saved[5], squashed = saved[6];
    const Vec memory = grad.memory + grad.hidden * output_gate * (1 - squashed * squashed);
    input.write(memory * candidate * input_gate * (1 - input_gate),
                memory * saved[1] * forget_gate * (1 - forget_gate),
                memory * input_gate * (1 - candidate * candidate),
                grad.hidden * squashed * output_gate * (1 - output_gate));
    return {Vec{}, memory * forget_gate};
  }
};

struct Gru {
  static constexpr int kGates = 3, kSaved = 5;
  static constexpr bool kHasMemory = false, kSumsGates = false;

  static void open_gates(const auto& input, const auto& hidden, const auto& saved) {
    saved.from(1).write(sigmoid(input[0] + hidden[0]), sigmoid(input[1] + hidden[1]));
  }

  static States forward(const auto& input, const auto& hidden, States old, const auto& saved) {
    const Vec reset = saved[1], update = saved[2], candidate = tanh(input[2] + reset * hidden[2]);
    saved.write(old.hidden);
    saved.from(3).write(candidate, hidden[2]);
    return {candidate + update * (old.hidden - candidate)};
  }

  static States backward(States grad, const auto& saved, const auto& input, const auto& hidden) {
    const Vec reset = saved[1], update = saved[2], candidate = saved[3];
    const Vec d_candidate = grad.hidden * (1 - update) * (1 - candidate * candidate);
    const Vec d_reset = d_candidate * saved[4] * reset * (1 - reset);
    const Vec d_update = grad.hidden * (saved[0] - candidate) * update * (1 - update);
    input.write(d_reset, d_update, d_candidate);
    hidden.write(d_reset, d_update, d_candidate * reset);
    return {grad.hidden * update};
  }
};

template <bool kIsTanh>
struct Elman {
  static constexpr int kGates = 1, kSaved = 2;
  static constexpr bool kHasMemory = false, kSumsGates = true;

  static void open_gates(const auto&, const auto&, const auto&) {}

  static States forward(const auto& input, const auto& hidden, States old, const auto& saved) {
    const Vec sum = input[0] + hidden[0], y = kIsTanh ? tanh(sum) : max_or_nan(sum, Vec{});
    saved.write(old.hidden, y);
    return {y};
  }

  static States backward(States grad, const auto& saved, const auto& input, const auto&) {
    const Vec y = saved[1];
    input.write(kIsTanh ? grad.hidden * (1 - y * y) : (y > 0 ? grad.hidden : Vec{}));
    return {Vec{}};
  }
};

// Both ops of one direction take these first.
enum Input { kX, kWeightIh, kWeightHh, kBiasIh, kBiasHh, kLengths, kStates };

Matrix matrix_of(const Array& x) {
  return {x.data(), x.shape[0], x.shape[1], x.strides[0], x.strides[1], x.storage->memo.get()};
}

class Pass {
 public:
  Pass(const Call& call, bool is_reverse)
      : steps(call.inputs[kX].shape[0]),
        batch(call.inputs[kX].shape[1]),
        width(call.inputs[kWeightHh].shape[0]),
        size(call.inputs[kWeightHh].shape[1]),
        weight(matrix_of(call.inputs[kWeightHh])),
        memo_(2 * (width + 64) * (size + 64)),
        is_reverse_(is_reverse) {
    if (call.inputs[kLengths]) lengths_.emplace(call.inputs[kLengths]);
    if (!weight.memo && steps > 1) weight.memo = &memo_;
  }

  int64_t time(int64_t turn) const { return is_reverse_ ? steps - 1 - turn : turn; }
  // How many rows lie between a sequence's step and its next.
  int64_t rows_to_next() const { return is_reverse_ ? -batch : batch; }
  bool is_padding(int64_t time, int64_t row) const { return lengths_ && time >= (*lengths_)[row]; }

  // Calls `body(begin, end, multiply)` on sequences. Threads that each have enough of their own
  // need not meet at every step. Otherwise they share each product.
  void share(const auto& body) const {
    constexpr int64_t kFewestRows = 8;
    using Multiply = void (*)(const Matrix&, const Matrix&, const Product&);
    const int64_t grain = std::max(kFewestRows, kProductGrain / (steps * width * size));
    const bool is_light = batch * width * size < 4 * kProductGrain;
    if (!is_light && task_count(batch, grain) < thread_count()) return body(0, batch, &gemm);
    parallel_shares(batch, grain, [&](int64_t begin, int64_t end) {
      body(begin, end, static_cast<Multiply>(gemm_serial));
    });
  }

  const int64_t steps, batch, width, size;
  Matrix weight;

 private:
  Memo memo_;
  std::optional<Ids> lengths_;
  bool is_reverse_;
};

template <class Cell>
void forward(const Call& call, bool is_reverse) {
  const Pass pass(call, is_reverse);
  const int64_t batch = pass.batch, width = pass.width, size = pass.size;
  const Array x = contiguous(call.inputs[kX]), bias_ih = contiguous(call.inputs[kBiasIh]);
  const Array bias_hh = contiguous(call.inputs[kBiasHh]);
  const Scratch<> from_input(pass.steps * batch * width), from_hidden(batch * width);
  gemm({x.data(), pass.steps * batch, x.shape[2], x.shape[2]},
       matrix_of(call.inputs[kWeightIh]).transposed(),
       {from_input.data(), width, {bias_ih.data()}});

  for (int at = 0; at <= Cell::kHasMemory; ++at) {
    copy(call.inputs[kStates + at], call.outputs[1 + at]);
  }
  float *const y = call.outputs[0].data(), *const saved = call.outputs.back().data();
  float *const hidden = call.outputs[1].data(), *const memory = call.outputs[2].data();
  const bool saves = call.attributes.flag("saves");
  pass.share([&](int64_t begin, int64_t end, auto multiply) {
    for (int64_t turn = 0; turn < pass.steps; ++turn) {
      multiply({hidden + begin * size, end - begin, size, size}, pass.weight.transposed(),
               {from_hidden.data() + begin * width, width, {bias_hh.data()}});
      for (int64_t row = begin; row < end; ++row) {
        const int64_t item = pass.time(turn) * batch + row, state = row * size;
        const bool is_padding = pass.is_padding(pass.time(turn), row);
        float* const kept = saved + (saves ? item : row) * Cell::kSaved * size;
        for_each_vector(size, [&](int64_t i, auto lanes) {
          const auto blocks = [&](float* start) {
            return Blocks<float, decltype(lanes)>{start + i, size, lanes};
          };
          const auto input = blocks(&from_input[item * width]);
          input.prefetch(Cell::kGates, pass.rows_to_next() * width);
          if (saves) blocks(kept).prefetch(Cell::kSaved, pass.rows_to_next() * Cell::kSaved * size);
          Cell::open_gates(input, blocks(&from_hidden[row * width]), blocks(kept));
        });
        for_each_vector(size, [&](int64_t i, auto lanes) {
          const auto blocks = [&](float* start) {
            return Blocks<float, decltype(lanes)>{start + i, size, lanes};
          };
          const States old{load(hidden + state + i, lanes),
                           Cell::kHasMemory ? load(memory + state + i, lanes) : Vec{}};
          const States next = Cell::forward(blocks(&from_input[item * width]),
                                            blocks(&from_hidden[row * width]), old, blocks(kept));
          store(y + item * size + i, is_padding ? Vec{} : next.hidden, lanes);
          if (is_padding) return;
          store(hidden + state + i, next.hidden, lanes);
          if (Cell::kHasMemory) store(memory + state + i, next.memory, lanes);
        });
      }
    }
  });
}

template <class Cell>
void backward(const Call& call, bool is_reverse) {
  const Pass pass(call, is_reverse);
  const int64_t batch = pass.batch, width = pass.width, size = pass.size;
  const int64_t items = pass.steps * batch;
  const std::span<const Array> rest = call.inputs.subspan(kStates + 1 + Cell::kHasMemory);
  const Array saved = contiguous(rest[0]), dy = contiguous(rest[1]);
  for (int at = 0; at <= Cell::kHasMemory; ++at) copy(rest[2 + at], call.outputs[3 + at]);
  float *const hidden = call.outputs[3].data(), *const memory = call.outputs.back().data();
  const Scratch<> own(Cell::kSumsGates ? 1 : items * width);
  float* const from_input = call.outputs[0].data();
  float* const from_hidden = Cell::kSumsGates ? from_input : own.data();

  pass.share([&](int64_t begin, int64_t end, auto multiply) {
    for (int64_t turn = pass.steps - 1; turn >= 0; --turn) {
      const int64_t time = pass.time(turn);
      for (int64_t row = begin; row < end; ++row) {
        const int64_t item = time * batch + row, state = row * size;
        if (pass.is_padding(time, row)) {
          std::fill_n(from_input + item * width, width, 0.0f);
          std::fill_n(from_hidden + item * width, width, 0.0f);
          continue;
        }
        for_each_vector(size, [&](int64_t i, auto lanes) {
          const auto blocks = [&](float* start) {
            return Blocks<float, decltype(lanes)>{start + i, size, lanes};
          };
          const States grad{
              load(hidden + state + i, lanes) + load(dy.data() + item * size + i, lanes),
              Cell::kHasMemory ? load(memory + state + i, lanes) : Vec{}};
          const auto kept = blocks(saved.data() + item * Cell::kSaved * size);
          const auto input = blocks(from_input + item * width);
          kept.prefetch(Cell::kSaved, -pass.rows_to_next() * Cell::kSaved * size);
          input.prefetch(Cell::kGates, -pass.rows_to_next() * width);
          const States old = Cell::backward(grad, kept, input, blocks(from_hidden + item * width));
          store(hidden + state + i, old.hidden, lanes);
          if (Cell::kHasMemory) store(memory + state + i, old.memory, lanes);
        });
      }
      multiply({from_hidden + (time * batch + begin) * width, end - begin, width, width},
               pass.weight, Product{hidden + begin * size, size}.accumulating());
    }
  });

  const Matrix gates{from_hidden, items, width, width};
  gemm(gates.transposed(), {saved.data(), items, size, Cell::kSaved * size},
       {call.outputs[1].data(), size});
  const Scratch<> ones(items);
  std::fill_n(ones.data(), items, 1.0f);
  gemm({ones.data(), 1, items, items}, gates, {call.outputs[2].data(), width});
}

template <bool kIsForward>
void run(const Call& call, bool is_reverse) {
  const auto with = [&]<class Cell>(Cell) {
    kIsForward ? forward<Cell>(call, is_reverse) : backward<Cell>(call, is_reverse);
  };
  const std::string_view kind = call.attributes.text("kind");
  if (kind == "LSTM") return with(Lstm{});
  if (kind == "GRU") return with(Gru{});
  kind == "RNN_TANH" ? with(Elman<true>{}) : with(Elman<false>{});
}

template <bool kIsForward>
void run_one(const Call& call) {
  run<kIsForward>(call, call.attributes.flag("reverse"));
}

// Each list among the inputs has the forward direction's half first, and so have the results.
template <bool kIsForward>
void run_both(const Call& call) {
  const size_t states = call.attributes.text("kind") == "LSTM" ? 2 : 1;
  const auto run_direction = [&](int64_t direction) {
    std::vector<Array> inputs;
    auto next = call.inputs.begin();
    const auto take = [&](size_t count) {
      inputs.insert(inputs.end(), next + direction * count, next + (direction + 1) * count);
      next += 2 * count;
    };
    inputs.push_back(*next++);
    take(4);
    inputs.push_back(*next++);
    take(states);
    if (!kIsForward) take(1), take(1 + states);
    // The forward op's last two outputs are what each direction saves.
    const size_t count = call.outputs.size() / 2 - kIsForward;
    const auto first = call.outputs.begin() + direction * count;
    std::vector<Array> outputs(first, first + count);
    if (kIsForward) outputs.push_back(call.outputs[2 * count + direction]);
    run<kIsForward>({inputs, outputs, call.attributes}, direction == 1);
  };
  // A thread with a direction to itself never waits, and shares no data. That beats dividing one
  // direction after the other, unless there are more threads and enough work for them.
  const Dims &x = call.inputs[kX].shape, &weight = call.inputs[kWeightHh].shape;
  const int64_t step = x[1] * weight.product();
  const bool divides_well = x[1] >= 16 || x[2] >= 2 * weight[1] || step >= 4 * kProductGrain;
  if (x[0] * step < kProductGrain || (thread_count() > 2 && divides_well)) {
    return run_direction(0), run_direction(1);
  }
  parallel_tasks(2, [&](int64_t direction) {
    struct Alone {
      const int limit = swap_thread_limit(1);
      ~Alone() { swap_thread_limit(limit); }
    } const alone;
    run_direction(direction);
  });
}

// Inference has made sure that only the lengths can be integers.
bool accepts(const Call& call) {
  return std::ranges::all_of(call.inputs, [](const Array& input) {
    return input.dtype == DType::kFloat32 || Ids::accepts(input);
  });
}

const Registration kRegistrations[] = {
    {"rnn", {run_one<true>, accepts}},
    {"rnn_grad", {run_one<false>, accepts}},
    {"birnn", {run_both<true>, accepts}},
    {"birnn_grad", {run_both<false>, accepts}},
};

}  // namespace
}  // namespace sampan
