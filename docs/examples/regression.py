"""Fits a small network to a noisy sine wave."""

import paddle
from paddle import nn

paddle.seed(0)
x = paddle.linspace(-3, 3, 256).unsqueeze(1)
y = x.sin() + 0.05 * paddle.randn(x.shape)

model = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 1))
optimizer = paddle.optimizer.Adam(0.02, parameters=model.parameters())
for _ in range(300):
    loss = nn.functional.mse_loss(model(x), y)
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()

print(f"mean squared error: {loss:.4f}")
assert loss < 0.01
