// A pass of an LSTM, a GRU or an Elman cell over a sequence, and its gradient.
//
// What does not depend on the order of the steps is one large product. Each step is then a thin
// product with the recurrent weight, which is packed once, and one sweep over the gates.
#include <optional>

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

  Float* data;
  int64_t size;
  Lanes lanes;
};

struct States {
  Vec hidden, memory = {};
};

// Each cell's `backward` writes the gradients of the two products, and returns what reaches the
// old states by other paths. The order of what `forward` saves is that of the op's body.
struct Lstm {
  static constexpr int kSaved = 7;
  static constexpr bool kHasMemory = true, kSumsGates = true;

  static States forward(const auto& input, const auto& hidden, States old, const auto& saved) {
    const Vec input_gate = sigmoid(input[0] + hidden[0]);
    const Vec forget_gate = sigmoid(input[1] + hidden[1]);
    const Vec candidate = tanh(input[2] + hidden[2]), output_gate = sigmoid(input[3] + hidden[3]);
    const Vec memory = forget_gate * old.memory + input_gate * candidate, squashed = tanh(memory);
    saved.write(old.hidden, old.memory, input_gate, forget_gate, candidate, output_gate, squashed);
    return {output_gate * squashed, memory};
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
  static constexpr int kSaved = 5;
  static constexpr bool kHasMemory = false, kSumsGates = false;

  static States forward(const auto& input, const auto& hidden, States old, const auto& saved) {
    const Vec reset = sigmoid(input[0] + hidden[0]), update = sigmoid(input[1] + hidden[1]);
    const Vec candidate = tanh(input[2] + reset * hidden[2]);
    saved.write(old.hidden, reset, update, candidate, hidden[2]);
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
  static constexpr int kSaved = 2;
  static constexpr bool kHasMemory = false, kSumsGates = true;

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

// Both ops take these first.
enum Input { kX, kWeightIh, kWeightHh, kBiasIh, kBiasHh, kLengths, kStates };

Matrix matrix_of(const Array& x) {
  return {x.data(), x.shape[0], x.shape[1], x.strides[0], x.strides[1], x.storage->memo.get()};
}

class Pass {
 public:
  explicit Pass(const Call& call)
      : steps(call.inputs[kX].shape[0]),
        batch(call.inputs[kX].shape[1]),
        width(call.inputs[kWeightHh].shape[0]),
        size(call.inputs[kWeightHh].shape[1]),
        weight(matrix_of(call.inputs[kWeightHh])),
        memo_(2 * (width + 64) * (size + 64)),
        is_reverse_(call.attributes.flag("reverse")) {
    if (call.inputs[kLengths]) lengths_.emplace(call.inputs[kLengths]);
    if (!weight.memo && steps > 1) weight.memo = &memo_;
  }

  int64_t time(int64_t turn) const { return is_reverse_ ? steps - 1 - turn : turn; }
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
void forward(const Call& call) {
  const Pass pass(call);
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
void backward(const Call& call) {
  const Pass pass(call);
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
          const States old =
              Cell::backward(grad, blocks(saved.data() + item * Cell::kSaved * size),
                             blocks(from_input + item * width), blocks(from_hidden + item * width));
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
void run(const Call& call) {
  const auto with = [&]<class Cell>(Cell) {
    kIsForward ? forward<Cell>(call) : backward<Cell>(call);
  };
  const std::string_view kind = call.attributes.text("kind");
  if (kind == "LSTM") return with(Lstm{});
  if (kind == "GRU") return with(Gru{});
  kind == "RNN_TANH" ? with(Elman<true>{}) : with(Elman<false>{});
}

// Inference has made sure that only the lengths can be integers.
bool accepts(const Call& call) {
  return std::ranges::all_of(call.inputs, [](const Array& input) {
    return input.dtype == DType::kFloat32 || Ids::accepts(input);
  });
}

const Registration kRegistrations[] = {
    {"rnn", {run<true>, accepts}},
    {"rnn_grad", {run<false>, accepts}},
};

}  // namespace
}  // namespace sampan
