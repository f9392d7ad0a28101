"""The training steps that are counted on the stub driver, and timed on a GPU."""

from typing import NamedTuple

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn


class Workload(NamedTuple):
    model: nn.Layer
    optimizer: paddle.optimizer.Optimizer
    inputs: Tensor
    labels: Tensor


class DecoderBlock(nn.Layer):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query_key_value, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.expand, self.contract = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        packed = self.query_key_value(self.attention_norm(x))
        query, key, value = packed.reshape(
            [batch, length, 3, self.heads, width // self.heads]
        ).unbind(2)
        attended = F.scaled_dot_product_attention(
            query, key, value, is_causal=True, dropout_p=self.dropout.p
        )
        x = x + self.dropout(self.merge(attended.reshape([batch, length, width])))
        return x + self.dropout(self.contract(F.gelu(self.expand(self.feed_forward_norm(x)))))


class Gpt(nn.Layer):
    def __init__(
        self, vocabulary: int, length: int, width: int, heads: int, layers: int, dropout: float
    ) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(vocabulary, width), nn.Embedding(length, width)
        self.blocks = nn.Sequential(*[DecoderBlock(width, heads, dropout) for _ in range(layers)])
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor) -> Tensor:
        hidden = self.norm(self.blocks(self.words(tokens) + self.places.weight))
        logits = paddle.matmul(hidden, self.words.weight, transpose_y=True)
        return logits.reshape([-1, logits.shape[-1]])


class LstmClassifier(nn.Layer):
    def __init__(self, vocabulary: int, width: int, layers: int, classes: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, width)
        self.lstm = nn.LSTM(width, width, layers)
        self.head = nn.Linear(width, classes)

    def forward(self, tokens: Tensor) -> Tensor:
        outputs, _ = self.lstm(self.words(tokens))
        return self.head(outputs[:, -1])


def resnet50() -> Workload:
    model = paddle.vision.models.resnet50()
    optimizer = paddle.optimizer.Momentum(0.1, parameters=model.parameters(), weight_decay=1e-4)
    return Workload(
        model, optimizer, paddle.zeros([128, 3, 224, 224]), paddle.zeros([128], "int64")
    )


def gpt() -> Workload:
    """GPT-2 small."""
    model = Gpt(vocabulary=50304, length=1024, width=768, heads=12, layers=12, dropout=0.1)
    optimizer = paddle.optimizer.AdamW(
        1e-4, parameters=model.parameters(), grad_clip=nn.ClipGradByGlobalNorm(1.0)
    )
    return Workload(
        model, optimizer, paddle.zeros([8, 1024], "int64"), paddle.zeros([8 * 1024], "int64")
    )


def lstm() -> Workload:
    model = LstmClassifier(vocabulary=10000, width=256, layers=2, classes=10)
    optimizer = paddle.optimizer.Adam(parameters=model.parameters())
    return Workload(model, optimizer, paddle.zeros([64, 100], "int64"), paddle.zeros([64], "int64"))


WORKLOADS = {"resnet50": resnet50, "gpt": gpt, "lstm": lstm}


def training_step(workload, dtype):
    model, optimizer, inputs, labels = workload
    precision = {"enable": False} if dtype == "float32" else {"dtype": dtype}

    def step():
        with paddle.amp.auto_cast(**precision):
            loss = F.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()

    return step
