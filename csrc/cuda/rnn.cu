// One step of a recurrent cell on T, with a thread for each element of a state. The cell has kGates
// gates: 4 for an LSTM, 3 for a GRU, and 1 for tanh or, with kIsRelu, ReLU. A row of `saved` has
// the kSaved vectors that the op's body lists. Only an LSTM has `c`.
#include "functions.h"

// Where a thread works. Past a sequence's end its states pass through.
struct Step {
  Index total;
  Divisor size;
  const Index* lengths;  // May be null.
  Index time;
};

// The vectors in a sample's row, at one thread's column.
template <class Element>
struct Row {
  Element* first;
  Index size;

  INLINE float operator[](int vector) const { return widen(first[vector * size]); }
  INLINE void set(int vector, float value) const { first[vector * size] = narrow<T>(value); }
};

struct Cell {
  Index sample, column, size;
  bool is_valid;

  INLINE Cell(const Step& step, Index i) : sample(i), size(step.size.size) {
    column = step.size.take(sample);
    is_valid = !step.lengths || step.lengths[sample] > step.time;
  }
  template <class Element>
  INLINE Row<Element> row(Element* rows, int vectors) const {
    return {rows + sample * vectors * size + column, size};
  }
};

// The new states may be where the old ones are.
KERNEL rnn_step(Step step, const T* from_input, const T* from_hidden, const T* bias, const T* h,
                const T* c, T* output, T* new_h, T* new_c, T* saved_rows) {
  const Index i = thread_number();
  if (i >= step.total) return;
  const Cell cell(step, i);
  const auto x = cell.row(from_input, kGates), products = cell.row(from_hidden, kGates);
  const auto saved = cell.row(saved_rows, kSaved);
  const auto recurrent = [&](int gate) {
    return products[gate] + widen(bias[gate * cell.size + cell.column]);
  };
  const float old = widen(h[i]);
  float hidden;
  saved.set(0, old);
  if constexpr (kGates == 4) {
    const float input = sigmoid(x[0] + recurrent(0)), forget = sigmoid(x[1] + recurrent(1));
    const float candidate = tanhf(x[2] + recurrent(2)), out = sigmoid(x[3] + recurrent(3));
    const float old_c = widen(c[i]), memory = forget * old_c + input * candidate;
    const float squashed = tanhf(memory);
    hidden = out * squashed;
    saved.set(1, old_c), saved.set(2, input), saved.set(3, forget), saved.set(4, candidate);
    saved.set(5, out), saved.set(6, squashed);
    new_c[i] = narrow<T>(cell.is_valid ? memory : old_c);
  } else if constexpr (kGates == 3) {
    const float reset = sigmoid(x[0] + recurrent(0)), update = sigmoid(x[1] + recurrent(1));
    const float recalled = recurrent(2), candidate = tanhf(x[2] + reset * recalled);
    hidden = candidate + update * (old - candidate);
    saved.set(1, reset), saved.set(2, update), saved.set(3, candidate), saved.set(4, recalled);
  } else {
    const float sum = x[0] + recurrent(0);
    hidden = kIsRelu ? larger(sum, 0.0f) : tanhf(sum);
    saved.set(1, hidden);
  }
  output[i] = narrow<T>(cell.is_valid ? hidden : 0);
  new_h[i] = narrow<T>(cell.is_valid ? hidden : old);
}

// Takes `dh` and `dc` from the new states to the old. The caller then adds to `dh` what comes
// through the recurrent product, whose gradient is `of_hidden`. Only a GRU's differs from
// `of_input`.
KERNEL rnn_step_grad(Step step, const T* doutput, const T* saved_rows, T* dh, T* dc, T* of_input,
                     T* of_hidden) {
  const Index i = thread_number();
  if (i >= step.total) return;
  const Cell cell(step, i);
  const auto saved = cell.row(saved_rows, kSaved);
  const auto inputs = cell.row(of_input, kGates), hiddens = cell.row(of_hidden, kGates);
  if (!cell.is_valid) {
    for (int gate = 0; gate < kGates; ++gate) inputs.set(gate, 0), hiddens.set(gate, 0);
    return;
  }
  const float grad = widen(dh[i]) + widen(doutput[i]);
  float direct = 0;
  if constexpr (kGates == 4) {
    const float input = saved[2], forget = saved[3], candidate = saved[4], out = saved[5];
    const float squashed = saved[6], memory = widen(dc[i]) + grad * out * (1 - squashed * squashed);
    inputs.set(0, memory * candidate * input * (1 - input));
    inputs.set(1, memory * saved[1] * forget * (1 - forget));
    inputs.set(2, memory * input * (1 - candidate * candidate));
    inputs.set(3, grad * squashed * out * (1 - out));
    dc[i] = narrow<T>(memory * forget);
  } else if constexpr (kGates == 3) {
    const float reset = saved[1], update = saved[2], candidate = saved[3];
    const float of_candidate = grad * (1 - update) * (1 - candidate * candidate);
    const float of_reset = of_candidate * saved[4] * reset * (1 - reset);
    const float of_update = grad * (saved[0] - candidate) * update * (1 - update);
    inputs.set(0, of_reset), inputs.set(1, of_update), inputs.set(2, of_candidate);
    hiddens.set(0, of_reset), hiddens.set(1, of_update), hiddens.set(2, of_candidate * reset);
    direct = grad * update;
  } else {
    inputs.set(0, kIsRelu ? (saved[1] > 0 ? grad : 0) : grad * (1 - saved[1] * saved[1]));
  }
  dh[i] = narrow<T>(direct);
}
