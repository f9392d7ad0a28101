// The optimizers' updates of one parameter. Coefficients are read on the device, where a schedule
// may have computed them.
#include "common.h"

// Zero times an infinite parameter would be NaN.
__device__ float with_l2(float grad, float param, float l2) {
  return l2 != 0 ? grad + l2 * param : grad;
}

KERNEL sgd_update(float* params, const float* grads, const float* rate, const float* l2,
                  Index count) {
  FOR_EACH(i, count) params[i] -= *rate * with_l2(grads[i], params[i], *l2);
}

KERNEL momentum_update(float* params, const float* grads, float* velocities, const float* rate,
                       const float* l2, const float* momentum, Index is_nesterov, Index count) {
  FOR_EACH(i, count) {
    const float grad = with_l2(grads[i], params[i], *l2);
    const float velocity = velocities[i] = *momentum * velocities[i] + grad;
    params[i] -= *rate * (is_nesterov ? grad + *momentum * velocity : velocity);
  }
}

// Without AMSGrad, `peaks` is `squares`.
KERNEL adam_update(float* params, const float* grads, float* means, float* squares,
                   const float* beta1_power, const float* beta2_power, float* peaks,
                   const float* rate, const float* l2, const float* decay, const float* beta1,
                   const float* beta2, const float* epsilon, Index is_epsilon_hat, Index count) {
  const float correction = sqrtf(1 - *beta2_power), step = *rate * correction / (1 - *beta1_power);
  const float floor = *epsilon * (is_epsilon_hat ? 1 : correction);
  FOR_EACH(i, count) {
    const float grad = with_l2(grads[i], params[i], *l2);
    const float mean = means[i] = *beta1 * means[i] + (1 - *beta1) * grad;
    const float square = squares[i] = *beta2 * squares[i] + (1 - *beta2) * grad * grad;
    const float peak = peaks[i] = larger(peaks[i], square);
    params[i] = params[i] * (1 - *rate * *decay) - step * (mean / (sqrtf(peak) + floor));
  }
}
