"""Fits y = 3x with PaddlePaddle's DataParallel.

srun --muster=env=paddle -N2 --ntasks-per-node=2 python paddle_dp.py
"""

import paddle
import paddle.distributed as dist

dist.init_parallel_env()
rank, size = dist.get_rank(), dist.get_world_size()

layer = paddle.nn.Linear(1, 1, bias_attr=False)
model = paddle.DataParallel(layer)
optimizer = paddle.optimizer.SGD(learning_rate=0.25, parameters=model.parameters())
# Each rank's sample is off, but their mean is right.
x = paddle.ones([1, 1])
y = 3 * x + rank - (size - 1) / 2
for _ in range(20):
    optimizer.clear_grad()
    paddle.nn.functional.mse_loss(model(x), y).backward()
    optimizer.step()

print(f"rank {rank} of {size}: weight {layer.weight.item():.2f}")
