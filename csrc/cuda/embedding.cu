// Looks up the rows of a table, and adds gradients to them. `padding` is -1 if no row is padding.
#include "common.h"

KERNEL embedding(const Index* ids, const float* table, float* y, Index* fault, Index count,
                 Index rows, Index width, Index padding) {
  FOR_EACH(i, count * width) {
    const Index id = ids[i / width];
    y[i] = is_in_range(id, rows, fault) && id != padding ? table[id * width + i % width] : 0;
  }
}

KERNEL embedding_grad(const Index* ids, const float* dy, float* table, Index* fault, Index count,
                      Index rows, Index width, Index padding) {
  FOR_EACH(i, count * width) {
    const Index id = ids[i / width];
    if (is_in_range(id, rows, fault) && id != padding)
      atomicAdd(table + id * width + i % width, dy[i]);
  }
}
